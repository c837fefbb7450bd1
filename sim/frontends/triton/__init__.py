"""What Triton's compiler does beyond plain PTX. Nothing here imports Triton."""
