"""Kernels, generators and an interpreter of LLVM IR for the AMD targets."""
