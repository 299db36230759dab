"""What lowering to LLVM adds to each op."""
