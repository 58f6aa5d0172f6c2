version: v2
lint:
  use:
    - STANDARD
  # The service is `pvw.v1.Admin`, which is what operators type.
  except:
    - SERVICE_SUFFIX
breaking:
  use:
    - PACKAGE
  ignore:
    - pvw/v1/peer.proto
