"""The kernels that SGLang and vLLM run."""
