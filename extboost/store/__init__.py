"""The sharded, checksummed block store and its prefetching stream."""
