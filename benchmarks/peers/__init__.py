"""The other implementations. Their modules import PyTorch or CTranslate2, and no JAX."""
