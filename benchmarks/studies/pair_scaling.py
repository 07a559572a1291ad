"""RelDN's pair scoring as boxes grow, beside the machine's matrix-multiply rate.

python -m benchmarks.studies.pair_scaling [bfloat16] [compile]
"""

import resource
import sys
import timeit

import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.rows.reldn import all_logits, paper_sized_model, random_boxes, scene_of
from sgg_plugin.layers.linear import fast_linear
from sgg_plugin.layers.ranking import all_pairs

ONEDNN_FLOPS = {
    torch.ops.mkldnn._linear_pointwise: lambda rows, weight, *_, **__: 2 * rows.numel() * weight[0]
}


def best_time(work, repeat=2):
    return min(timeit.repeat(work, number=1, repeat=repeat))


def main(options):
    square = torch.randn(3072, 3072)
    rate = 2 * 3072**3 / best_time(lambda: fast_linear(square, square), 4)
    print(f"a large float32 matrix product: {rate / 1e9:.0f} GFLOP/s")

    model = paper_sized_model("cpu").eval()
    if "compile" in options:
        model.scorer.compile(dynamic=True)
    for count in (100,) if options else (30, 100, 300):
        scenes, pairs = (
            scene_of(random_boxes(count), torch.randint(150, [count]), "cpu"),
            all_pairs(count),
        )

        def score(scenes=scenes, pairs=pairs):
            with torch.autocast("cpu", torch.bfloat16, "bfloat16" in options):
                return all_logits(model, scenes, pairs)

        seconds = best_time(score, 1 if count > 100 else 3)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(
            f"{count} boxes: {seconds:.2f} s, {seconds / len(pairs) * 1e6:.0f} µs a pair, "
            f"the process's peak {peak:.2f} GB"
        )
        if count == 100 and not options:
            with FlopCounterMode(display=False, custom_mapping=ONEDNN_FLOPS) as counter:
                score()
            print(f"  {counter.get_total_flops() / seconds / rate:.0%} of the matrix rate")


if __name__ == "__main__":
    main(sys.argv[1:])
