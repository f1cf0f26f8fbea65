// threadIdx and its kind are built in.
