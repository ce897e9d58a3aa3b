"""The compiled searches, the solver and the value network.

The kernels of each neural network are in that network's own folder, under `networks`.
"""
