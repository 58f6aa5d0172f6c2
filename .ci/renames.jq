# Gives a release's stored messages the names that they have now, so that `buf breaking` can compare all else.
# No name is ever stored. The public services are left as they are, and the Peer service may change freely.
$renames[0] as {$messages, $fields}
| def camel: gsub("_(?<letter>.)"; .letter | ascii_upcase);
  def pascal: "_" + . | camel;
  ($messages + ($fields | with_entries(.key |= pascal + "Entry" | .value |= pascal + "Entry"))) as $types
| def type_name: split(".") | map($types[.] // .) | join(".");
  def field: .name |= ($fields[.] // .) | .jsonName = (.name | camel) | (.typeName | values) |= type_name;
  # A space's id has grown to 64 bits, which are coded alike.
  def widened: (.field[]? | select((.name == "space" or .name == "id") and .type == "TYPE_UINT32") | .type) = "TYPE_UINT64";
  def message: .name |= type_name | .field[]? |= field | .nestedType[]? |= message;
  del(.file[] | select(.name == "pvw/v1/peer.proto"))
| (.file[] | select(.name | test("/(state|topology).proto$")) | .messageType[]) |= (message | widened)
