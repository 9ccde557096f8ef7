"""The reader layer: files, tables and iterators in, typed batches out."""
