# twemproxy in front of three cairn servers:
#   nutcracker --conf-file nutcracker.yml --stats-addr 127.0.0.1
cairn:
  listen: 127.0.0.1:22121
  redis: true

  # Keys that share a {tag} share a server, so one script or SINTER can use them all.
  hash: murmur
  hash_tag: "{}"
  distribution: ketama

  # A server that is down keeps its keys, and requests for them fail until it is back. If it were
  # ejected, they would be written elsewhere, and lost from view when it returned.
  auto_eject_hosts: false
  timeout: 5000

  # address:port:weight name. Keys follow the name, so a server can move to another address.
  servers:
    - 127.0.0.1:7001:1 shard1
    - 127.0.0.1:7002:1 shard2
    - 127.0.0.1:7003:1 shard3
