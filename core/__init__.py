"""The pipeline that both front ends share. It needs only numpy and the standard library."""
