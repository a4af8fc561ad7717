"""From a file, a published catalogue or the mock survey to a `Catalog`."""
