version: v2
lint:
  use:
    - STANDARD
  # The service is `pvw.v1.Admin`, which is what operators type.
  except:
    - SERVICE_SUFFIX
