"""Times the jobs of `examples/` in PyTorch, with the same steps and sizes. Prints one JSON line for each."""

import json
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from timing import measure_microseconds, synchronize_cuda

Job = Callable[[], Any]


def make_sampling_job() -> Job:
    logits = (torch.rand(64, 128_256) + 1e-7).log() * -2
    keys, cache = torch.rand(128_256, 256).half(), torch.zeros(64, 2048, 256).half()

    def run() -> torch.Tensor:
        tokens = []
        for step in range(8):
            top_logits, candidates = logits.topk(50)
            probabilities = (top_logits / 0.8).softmax(-1)
            in_tail = probabilities.cumsum(-1) - probabilities >= 0.9
            token = candidates.gather(-1, probabilities.masked_fill(in_tail, 0).multinomial(1))
            cache[:, step : step + 1] = F.embedding(token, keys)
            tokens.append(token)
        return torch.cat(tokens, 1)

    return run


def make_experts_job() -> Job:
    tokens, gates, scales = torch.rand(8192, 1024).bfloat16(), torch.rand(8192, 64) * 4, torch.rand(64, 1).bfloat16()

    def run() -> Any:
        scores, expert_indices = gates.topk(4)
        weights = scores.softmax(-1).bfloat16()
        expert, slot = expert_indices.flatten().sort(stable=True)
        tokens_per_expert = torch.histc(expert, 64, 0, 63)
        outputs = tokens.index_select(0, slot // 4) * scales.index_select(0, expert)
        positions = torch.arange(len(slot), device="cuda")
        by_token = F.embedding(positions.scatter(0, slot, positions).view(8192, 4), outputs)
        return (by_token * weights.unsqueeze(-1)).sum(1), tokens_per_expert

    return run


def make_graph_job() -> Job:
    node_count, edge_count = 200_000, 2_000_000
    features, scores = torch.rand(node_count, 16), torch.rand(node_count) - 0.5
    sources, targets = ((torch.rand(edge_count) ** power * (node_count - 1)).long() for power in (1, 2))

    def run() -> torch.Tensor:
        logits = F.leaky_relu(scores[sources] + scores[targets], 0.2)
        zeros = torch.zeros_like(scores)
        max_logits = zeros.scatter_reduce(0, targets, logits, "amax", include_self=False)
        weights = (logits - max_logits[targets]).exp()
        weights = weights / zeros.index_add(0, targets, weights)[targets]
        return torch.zeros_like(features).index_add_(0, targets, features.index_select(0, sources) * weights[:, None])

    return run


def make_voxels_job() -> Job:
    points, strides = torch.rand(4_000_000, 3) ** 2, torch.tensor([128 * 128, 128, 1], dtype=torch.int32)

    def run() -> Any:
        keys = ((points * 128).floor().int() * strides).sum(1, dtype=torch.int32)
        _, inverse, counts = keys.unique(return_inverse=True, return_counts=True)
        return points.new_zeros(len(counts), 3).index_add_(0, inverse, points) / counts[:, None]

    return run


def make_group_by_job() -> Job:
    customers = (torch.rand(10_000_000) ** 2 * 100_000).long() * 37 + 5_000_000_000
    amounts = torch.rand(10_000_000) * 100

    def run() -> Any:
        values, inverse, counts = customers.unique(return_inverse=True, return_counts=True)
        sums = amounts.new_zeros(len(values)).index_add_(0, inverse, amounts)
        return values, counts, sums, sums / counts

    return run


def make_depth_sort_job() -> Job:
    points, forward = torch.rand(4_000_000, 3) - 0.5, torch.tensor([0.0, 0.6, 0.8])
    order, visible_count = torch.zeros(4_000_000, dtype=torch.int32), torch.zeros((), dtype=torch.int32)

    def run() -> None:
        depth = (points * forward).sum(1)
        in_view = (depth > 0.1) & (points[:, 0].abs() < depth)
        order.copy_(torch.where(in_view, depth, -torch.inf).argsort(descending=True, stable=True))
        visible_count.copy_(in_view.count_nonzero())

    return run


JOBS = {
    "sampling": make_sampling_job,
    "experts": make_experts_job,
    "graph": make_graph_job,
    "voxels": make_voxels_job,
    "group_by": make_group_by_job,
    "depth_sort": make_depth_sort_job,
}


if __name__ == "__main__":
    for name, make_job in JOBS.items():
        with torch.device("cuda"):
            run = make_job()
        us = round(measure_microseconds(run, synchronize_cuda))
        print(json.dumps({"system": "pytorch", "name": name, "us": us}), flush=True)
