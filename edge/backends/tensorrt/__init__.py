"""TensorRT 10.3 to 11.

`building` makes an engine in a child process, `engines` caches it, `launcher` owns the stream,
buffers and CUDA graphs, and `backend` gives them one thread.
"""
