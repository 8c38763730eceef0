"""The `tilescribe` command, with its rasterio source and its GeoPackage store."""
