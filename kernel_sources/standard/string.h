// memcpy and memset are built in. As with nvcc, the device has none of the others.
