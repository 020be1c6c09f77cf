"""Converts the JSON lines of `peers.py` and `opsmith-harness` to Markdown tables, means, and a chart."""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import geometric_mean
from typing import Any

import matplotlib.pyplot as plt

PEERS = {"pytorch": "PyTorch", "cupy": "CuPy", "jax": "JAX"}
CUDA, WGPU, PORTABLE = "opsmith-cuda", "opsmith-wgpu", "opsmith-wgpu-portable"
BACKENDS = {CUDA: "CUDA", WGPU: "wgpu"}
MIB = 1 << 20
Measurements = dict[str, dict[str, Any]]


@dataclass
class Row:
    """A workload, and each system's measurements for it."""

    workload: dict[str, Any]
    measurements: Measurements

    def get_time_us(self, system: str) -> float:
        return float(self.measurements[system]["us"])

    def get_best_peer(self) -> str:
        return min(PEERS.keys() & self.measurements.keys(), key=self.get_time_us)

    def get_speedup(self, system: str) -> float:
        return self.get_time_us(self.get_best_peer()) / self.get_time_us(system)

    def get_excess_mib(self, system: str) -> float:
        return float(self.measurements[system]["peak_bytes"] - self.measurements["pytorch"]["peak_bytes"]) / MIB

    def format_label(self) -> str:
        """Returns the workload's name, or its op and inputs if it is randomly generated and has no meaningful name."""
        if "core" not in self.workload:
            return f"`{self.workload['name']}`"
        tensors = [spec[0] if isinstance(spec, list) else spec for spec in self.workload["inputs"].values()]
        return f"`{self.workload['op']}` of " + ", ".join(map(format_tensor, tensors))


def format_tensor(tensor: dict[str, Any]) -> str:
    shape = [tensor["shape"][dim] for dim in tensor.get("permute", range(len(tensor["shape"])))]
    copies = f"{tensor['copies']} × " if "copies" in tensor else ""
    return f"{copies}`{tensor['dtype']}` {shape}{' transposed' if 'permute' in tensor else ''}"


def read_json_lines(path: str) -> list[dict[str, Any]]:
    with open(path) as file:
        return [json.loads(line) for line in file]


def format_time(us: float) -> str:
    return f"{us:.1f}" if us < 20 else f"{us:,.0f}"


def print_table(header: list[str], rows: Iterable[list[str]]) -> None:
    for cells in (header, ["---"] + ["---:"] * (len(header) - 1), *rows):
        print(f"| {' | '.join(cells)} |")
    print()


def print_times(rows: list[Row]) -> None:
    def format_row(row: Row) -> list[str]:
        peer, floor = row.get_best_peer(), row.get_time_us("floor")
        opsmith_times = [
            f"**{format_time(row.get_time_us(system))}**"
            if row.get_speedup(system) < 1
            else format_time(row.get_time_us(system))
            for system in BACKENDS
        ]
        best_peer_time = f"{format_time(row.get_time_us(peer))} {PEERS[peer]}"
        return [
            row.format_label(),
            *opsmith_times,
            format_time(row.get_time_us("pytorch")),
            best_peer_time,
            format_time(floor) if floor > 5 else "",
        ]

    print_table(["Workload", "CUDA", "wgpu", "PyTorch", "Best peer", "Floor"], map(format_row, rows))


def print_by_op(rows: list[Row]) -> None:
    groups: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        groups[f"`{row.workload['op']}`" if row.workload["core"] else "All other ops"].append(row)

    def format_row(label: str) -> list[str]:
        ratios = [[row.get_speedup(system) for row in groups[label]] for system in BACKENDS]
        return [label, *(f"{statistic(values):.2f}" for values in ratios for statistic in (geometric_mean, min))]

    print_table(["Op", "CUDA, mean", "CUDA, worst", "wgpu, mean", "wgpu, worst"], map(format_row, groups))


def print_means(rows: list[Row], system: str) -> None:
    core_rows = [row for row in rows if row.workload.get("core", True)]
    best_peer_speedup = geometric_mean(row.get_speedup(system) for row in core_rows)
    pytorch_speedup = geometric_mean(row.get_time_us("pytorch") / row.get_time_us(system) for row in core_rows)
    worst = min(rows, key=lambda row: row.get_speedup(system))
    print(
        f"{BACKENDS[system]}: {best_peer_speedup:.2f} times the best peer and {pytorch_speedup:.2f} times PyTorch, "
        f"{len(core_rows)} rows"
    )
    print(f"  Worst of {len(rows)} rows: {worst.get_speedup(system):.2f}, in {worst.format_label()}")
    print(f"  Slower than the best peer: {sum(row.get_speedup(system) < 1 for row in rows)} rows")
    for row in sorted(rows, key=lambda row: -row.get_excess_mib(system))[:3]:
        print(f"  Peak memory over PyTorch's: {row.get_excess_mib(system):.1f} MiB, in {row.format_label()}")


def save_chart(rows: list[Row], path: str) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "opsmith", "font.size": 8})
    rows = sorted(rows, key=lambda row: row.get_speedup(CUDA))
    names = [row.workload["name"] for row in rows]
    figure, axes = plt.subplots(figsize=(9, 4), layout="constrained")
    for (system, label), marker in zip(BACKENDS.items(), "ox", strict=True):
        axes.plot(names, [row.get_speedup(system) for row in rows], marker, markersize=4, label=label)
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set_yscale("log", base=2)
    axes.yaxis.set_major_formatter("{x:g}×")
    axes.set_ylabel("Speed over the best peer")
    axes.tick_params(axis="x", labelrotation=90)
    axes.margins(x=0.01)
    axes.grid(axis="y", linewidth=0.3)
    axes.legend(loc="upper left")
    figure.savefig(path, metadata={"Date": None} if path.endswith(".svg") else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads")
    parser.add_argument("times")
    parser.add_argument("--chart", help="the output path of the chart")
    options = parser.parse_args()

    measurements: dict[str, Measurements] = defaultdict(dict)
    for record in read_json_lines(options.times):
        if "us" in record:
            measurements[record["name"]][record["system"]] = record
    all_rows = [
        Row(workload, measurements.pop(workload["name"], {})) for workload in read_json_lines(options.workloads)
    ]
    rows = [row for row in all_rows if row.measurements.keys() >= {"pytorch", *BACKENDS}]
    if missing := [row.workload["name"] for row in all_rows if row not in rows]:
        print(f"Not timed by PyTorch and both back ends: {', '.join(missing)}\n")

    if not rows:
        return
    if "core" in rows[0].workload:
        print_by_op(rows)
        print_times([row for row in rows if row.get_speedup(CUDA) < 1])
    else:
        print_times(rows)
    if latency_rows := [
        Row({"name": name}, by_system) for name, by_system in measurements.items() if CUDA in by_system
    ]:
        systems = [*BACKENDS, "pytorch"]
        table_rows = (
            [
                row.format_label(),
                *(format_time(row.get_time_us(s)) if s in row.measurements else "" for s in systems),
            ]
            for row in latency_rows
        )
        print_table(["Wait", "CUDA", "wgpu", "PyTorch"], table_rows)
    for system in BACKENDS:
        print_means(rows, system)
    if ratios := [row.get_time_us(PORTABLE) / row.get_time_us(WGPU) for row in rows if PORTABLE in row.measurements]:
        print(f"Portable: {geometric_mean(ratios):.2f} times as long as native, and at worst {max(ratios):.1f}")
    if options.chart:
        save_chart(rows, options.chart)


if __name__ == "__main__":
    main()
