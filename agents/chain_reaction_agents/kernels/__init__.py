"""The compiled searches, the solver and the value network. Each neural network has its kernels in its own folder."""
