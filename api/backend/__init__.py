"""The backend for plain Python: rasterio, pyogrio and dask."""
