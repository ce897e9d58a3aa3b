"""A block of `BoardNetwork` as one PyTorch operation, with compiled kernels for its forward and backward passes."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from chain_reaction_env import Rules
from chain_reaction_env.kernels.game import pack
from chain_reaction_env.plumbing.threads import share_out

from .backward import Tape, backwards, forwards
from .block import Block, new_scratch
from .links import find_all_links, room_for_links, set_dtype

Result = TypeVar("Result")
_MIN_WORK_PER_THREAD = 2**15  # the least work that is given to a thread, as positions x cells x channels


def links_of(loaded: Tensor) -> np.ndarray:
    """The links that the kernels need, which say whose messages each cell receives (see `links.py`).

    `loaded` flags the cells that one more orb would explode, and has the shape (batch, rows, cols).
    """
    grid = Rules.classic(*loaded.shape[1:]).grid  # Only the board's shape matters here, and not the variant.
    words = grid["all"].shape[1]  # the number of 64-bit words in a set of cells
    links = room_for_links(grid, len(loaded))
    # The view joins each position's words into one record, and `[:, 0]` drops the axis of length 1 that is left.
    loaded_sets = pack(loaded.flatten(1).numpy(), words).view(set_dtype(words))[:, 0]
    find_all_links(grid, loaded_sets, links)
    return links


def _on_threads(work: Callable[[slice], Result], batch: np.ndarray, threads: int) -> list[Result]:
    """Split the batch into slices, call `work` on each slice in parallel, and return the results."""
    slice_count = max(1, min(threads, batch.size // _MIN_WORK_PER_THREAD))

    def work_on_slice(index: int) -> Result:
        start = len(batch) * index // slice_count
        stop = len(batch) * (index + 1) // slice_count
        return work(slice(start, stop))

    return share_out(work_on_slice, slice_count)


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


class CompiledBlock(torch.autograd.Function):
    """One block, as an operation that PyTorch can differentiate.

    `cells` holds the features, with the shape (batch, cells, channels). `kind` is the kind of far link that the block
    uses (see `links.py`). The `weights` are a `Block`'s fields, with matrices in PyTorch's layout: (outputs, inputs).
    `block.py` explains the block's messages and gates.
    """

    @staticmethod
    def forward(context: Any, cells: Tensor, links: np.ndarray, kind: int, threads: int, *weights: Tensor) -> Tensor:
        norm, bias, messages, merge = weights
        block = Block(*map(_array, (norm, bias, messages.T, merge.T)))
        after = cells.new_empty(cells.shape)
        own = cells.new_empty(cells.shape)
        gates = cells.new_empty(cells.shape)
        # The tape is what the backward pass needs: the block's input, each cell's message to itself, and its gates.
        tape = Tape(*map(_array, (cells, own, gates)))
        out = after.numpy()

        def work(part: slice) -> None:
            scratch = new_scratch(*out.shape[1:])
            tape_part = Tape(*(array[part] for array in tape))
            forwards(block, scratch, links[part], kind, tape_part, out[part])

        _on_threads(work, out, threads)
        context.save_for_backward(cells, own, gates, *weights)
        context.links = links
        context.kind = kind
        context.threads = threads
        return after

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor | None, ...]:
        cells, own, gates, norm, bias, messages, merge = map(_array, context.saved_tensors)
        block = Block(norm, bias, messages, merge)  # The backward kernel wants its matrices in PyTorch's layout.
        output_slopes = _array(slopes[0])  # the gradient of the loss with respect to the block's output
        input_slopes = np.empty_like(output_slopes)  # receives the gradient with respect to the block's input

        def work(part: slice) -> Block:
            # The kernel gives the matrices' gradients as (inputs, outputs), so they are transposed back below.
            gradient = Block(*(np.zeros(like.shape, np.float32) for like in (norm, bias, messages.T, merge.T)))
            # One scratch space is for the values, and the other for their gradients.
            scratches = new_scratch(*output_slopes.shape[1:]), new_scratch(*output_slopes.shape[1:])
            tape = Tape(cells[part], own[part], gates[part])
            flow = (output_slopes[part], input_slopes[part])
            backwards(block, scratches, context.links[part], context.kind, tape, flow, gradient)
            return gradient

        gradients = _on_threads(work, output_slopes, context.threads)  # one `Block` of gradients from each thread
        total = Block(*(np.sum(parts, axis=0) for parts in zip(*gradients, strict=True)))
        weight_slopes = total.norm, total.bias, total.messages.T, total.merge.T
        # PyTorch expects a gradient for each argument of `forward`. `links`, `kind` and `threads` have none.
        return torch.from_numpy(input_slopes), None, None, None, *map(torch.from_numpy, weight_slopes)
