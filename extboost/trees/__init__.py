"""Growing trees from histograms: row partitions, histogram kernels and split search."""
