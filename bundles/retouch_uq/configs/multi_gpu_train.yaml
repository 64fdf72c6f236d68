# An overlay on train.yaml, for torchrun. Each process takes a batch of batch_size, and their gradients are averaged.
distributed: true
