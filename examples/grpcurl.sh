#!/usr/bin/env bash
# grpcurl.sh [HOST:PORT]: a gather with no Headrace client. In JSON, a tensor's bytes are base64.
set -euo pipefail

table=$(printf '\x0a\x14\x1e\x28' | base64) # The uint8 array [10, 20, 30, 40].
indices=$(printf '\x03\x00\x02' | base64)

reply=$(grpcurl -plaintext -d @ "${1:-127.0.0.1:50051}" headrace.v1.Compute/GatherTransform <<EOF
{
  "expression": "a[i] + 1",
  "arguments": [
    {"name": "a", "tensor": {"dtype": "DTYPE_UINT8", "shape": [4], "data": "$table"}},
    {"name": "i", "tensor": {"dtype": "DTYPE_INT8", "shape": [3], "data": "$indices"}}
  ]
}
EOF
)
echo "$reply"
grep -qF "\"$(printf '\x29\x0b\x1f' | base64)\"" <<<"$reply" # [41, 11, 31]
