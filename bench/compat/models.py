#!/usr/bin/env python3
"""Runs whole models from transformers and timm, with random weights, with and without libgemmlet_cublas preloaded.

Each output is compared with the same model's in a wider type, from the process without the library. It must be about
as near to that as cuBLAS's is. A speed-up is the median over rounds that the two processes take by turns.

    llama-333, llama-2048   Prefills of four layers of Llama-3 8B, in bf16
    llama-decode            The same, with a token for each of 8 sequences
    bert-1, bert-64, vit    BERT-base on sequences of 128, and ViT-B/16 on 64 images, in f16
    gpt2-bf16               A training step of GPT-2 on 4 x 1024 tokens
    gpt2-tf32, gpt2-f32     That step in TF32, and in f32
    gpt2-split              The f32 step with GEMMLET_F32=split
    invariance              Three linear layers give a row the same bits among 1, 7 and 512

A case passes with a speed-up of 0.98, or 1.4 with split precision; with 90% of its GEMM time served; and with 1.5
times cuBLAS's error, or 1.25 times with split precision. The speed-ups of the cases without a switch must have a mean
of 1.04.
"""
import argparse
import copy
import dataclasses
import fnmatch
import functools
import os
import re
import statistics
import sys
import tempfile
import time
from typing import Any, Callable

from workers import Worker, counts, report, since, work

Tensor = Any  # only the workers import torch
Model = Any
Step = Callable[[], list[Tensor]]


@dataclasses.dataclass(frozen=True)
class Case:
    model: str
    type_name: str
    batch: int
    tokens: int
    tf32: bool = False
    switch: str = ""  # the variable that the preloaded process has
    least_speed_up: float = 0.98
    most_error: float = 1.5  # over cuBLAS's


CASES = {
    "llama-333": Case("llama", "bfloat16", 1, 333),
    "llama-2048": Case("llama", "bfloat16", 1, 2048),
    "llama-decode": Case("decode", "bfloat16", 8, 512),
    "gpt2-bf16": Case("gpt2", "bfloat16", 4, 1024),
    "gpt2-tf32": Case("gpt2", "float32", 4, 1024, tf32=True),
    "gpt2-f32": Case("gpt2", "float32", 4, 1024),
    "gpt2-split": Case("gpt2", "float32", 4, 1024, switch="GEMMLET_F32=split", least_speed_up=1.4, most_error=1.25),
    "bert-1": Case("bert", "float16", 1, 128),
    "bert-64": Case("bert", "float16", 64, 128),
    "vit": Case("vit", "float16", 64, 0),
}
INVARIANCE = "invariance"
LEAST_MEAN = 1.04  # of the speed-ups, if every case without a switch is run
LEAST_SERVED = 0.9
ROUND_SECONDS = 0.02  # short, since the speed of a shared host drifts
SAMPLE = 1 << 16  # about this many elements of each output are compared

# Attention's and convolutions' kernels have such names too, but do not come through cuBLAS.
VENDORS_GEMM = re.compile("gemm|gemv|nvjet|splitk|cublas", re.IGNORECASE)
NOT_CUBLAS = re.compile("flash|fmha|sdpa|attention|cudnn|conv|fprop|implicit", re.IGNORECASE)


# ---- The workers ----

def device() -> str:
    return os.environ["MODELS_DEVICE"]


def is_tiny() -> bool:
    return bool(os.environ["MODELS_TINY"])


def wait() -> None:
    import torch
    if device() == "cuda":
        torch.cuda.synchronize()


def make_vit() -> Model:
    import timm
    sizes = {"embed_dim": 64, "depth": 2, "num_heads": 8} if is_tiny() else {}
    return timm.create_model("vit_base_patch16_224", **sizes)


@functools.lru_cache(maxsize=1)
def make_model(name: str, type_name: str) -> Model:
    """Llama has the widths of Llama-3 8B, and four layers. The others are their configurations' defaults."""
    import torch
    import transformers as t
    changes: dict[str, dict[str, Any]] = {
        "llama": {"intermediate_size": 14336, "num_key_value_heads": 8, "num_hidden_layers": 4, "vocab_size": 128256},
        "gpt2": {"resid_pdrop": 0.0, "embd_pdrop": 0.0, "attn_pdrop": 0.0, "bos_token_id": 0, "eos_token_id": 0}}
    options = changes.get(name, {})
    if is_tiny():
        options.update(hidden_size=64, intermediate_size=128, num_hidden_layers=2, num_attention_heads=8,
                       vocab_size=512)
    configuration, model = {"llama": ("LlamaConfig", "LlamaForCausalLM"), "gpt2": ("GPT2Config", "GPT2LMHeadModel"),
                            "bert": ("BertConfig", "BertModel"), "vit": ("", "")}[name]
    torch.manual_seed(1)
    with torch.device(device()):
        made = make_vit() if name == "vit" else getattr(t, model)(getattr(t, configuration)(**options))
    with torch.no_grad():
        for parameter_name, parameter in made.named_parameters():
            if parameter_name.endswith("bias"):  # they start at 0, which would hide a bias that is left out
                parameter.normal_(std=0.02)
    return made.to(getattr(torch, type_name)).eval()


def make_step(case: Case, model: Model) -> Step:
    """Every call of a step does the same work, and gives the same outputs."""
    import torch
    batch, tokens = (min(case.batch, 2), min(case.tokens, 16)) if is_tiny() else (case.batch, case.tokens)
    torch.manual_seed(2)
    if case.model == "vit":
        images = torch.randn(batch, 3, 224, 224).to(getattr(torch, case.type_name))
        images = images.to(device(), model.cls_token.dtype)
        return torch.no_grad()(lambda: [model.forward_features(images)])  # type: ignore[no-any-return]
    ids = torch.randint(model.config.vocab_size, (batch, tokens + 1)).to(device())
    text, last, following = ids[:, :-1].contiguous(), ids[:, -1:].contiguous(), ids[:, 1:].flatten()
    if case.model == "gpt2":
        optimiser = torch.optim.AdamW(model.parameters(), lr=0, fused=True)

        def train() -> list[Tensor]:
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(model(text, use_cache=False).logits.flatten(0, 1), following).backward()
            optimiser.step()
            return [parameter.grad for parameter in model.parameters()]
        return train

    with torch.no_grad():
        cache = model(text, logits_to_keep=1).past_key_values if case.model == "decode" else None

    def infer() -> list[Tensor]:
        with torch.no_grad():
            if case.model == "bert":
                return [model(text).last_hidden_state]
            if cache is None:
                return [model(text, logits_to_keep=1).logits]
            logits = model(last, past_key_values=cache).logits
            cache.crop(-1)
            return [logits]
    return infer


def model_of(case: Case) -> Model:
    return make_model("llama" if case.model == "decode" else case.model, case.type_name)


@functools.lru_cache(maxsize=1)
def step_of(name: str) -> Step:
    return make_step(CASES[name], model_of(CASES[name]))


def sample(outputs: list[Tensor]) -> Tensor:
    import torch
    return torch.cat([output.flatten()[::output.numel() // SAMPLE | 1].double().cpu() for output in outputs])


def save_reference(name: str, path: str) -> dict[str, Any]:
    import torch
    case = CASES[name]
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    wide = copy.deepcopy(model_of(case)).to(torch.float64 if case.type_name == "float32" else torch.float32)
    torch.save(sample(make_step(case, wide)()), path)
    return {}


def served_share(name: str) -> dict[str, Any]:
    """Of the time in the kernels of gemmlet and cuBLAS."""
    import torch
    if device() != "cuda":
        return {"share": 0}
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        step_of(name)()
        wait()
    times = {event.key: float(event.self_device_time_total) for event in profile.key_averages()}
    ours = sum(us for key, us in times.items() if key.startswith("gemmlet_"))
    both = sum(us for key, us in times.items() if VENDORS_GEMM.search(key) and not NOT_CUBLAS.search(key))
    if both == 0:
        raise RuntimeError("the profiler saw no GEMM kernel")
    return {"share": ours / both}


def check(name: str, path: str) -> dict[str, Any]:
    import torch
    torch.backends.cuda.matmul.allow_tf32 = CASES[name].tf32
    step, reference = step_of(name), torch.load(path)
    step()
    before = counts()
    error = float((sample(step()) - reference).norm() / reference.norm())
    return {"error": error, "counts": since(before)}


def time_steps(name: str, steps: int) -> dict[str, Any]:
    step = step_of(name)
    wait()
    start = time.perf_counter()
    for _ in range(steps):
        step()
    wait()
    return {"seconds": (time.perf_counter() - start) / steps}


def check_invariance(type_name: str) -> dict[str, Any]:
    """Counts the elements of a row that differ from those it has alone, among 7 rows and among 512."""
    import torch
    torch.manual_seed(1)
    torch.backends.cuda.matmul.allow_tf32 = False
    widths = [64, 256, 64, 100] if is_tiny() else [4096, 14336, 4096, 1000]
    options = {"device": device(), "dtype": getattr(torch, type_name)}
    stack = torch.nn.Sequential(*[torch.nn.Linear(i, o, **options) for i, o in zip(widths, widths[1:])])
    x, row = torch.randn(512, widths[0], **options), 5
    before = counts()
    with torch.no_grad():
        alone = stack(x[row:row + 1])[0]
        differing = sum(int((stack(x[:rows])[row] != alone).sum()) for rows in (7, 512))
    return {"differing": differing, "counts": since(before)}


def load() -> dict[str, Any]:
    import torch
    import transformers
    torch.set_num_threads(4)
    card = torch.cuda.get_device_name() if device() == "cuda" else "the CPU"
    return {"text": f"PyTorch {torch.__version__} and transformers {transformers.__version__} on {card}"}


# ---- The judge ----

def ask(worker: Worker, *request: Any) -> dict[str, Any]:
    answer = worker.ask(*request)
    if "failure" in answer:
        raise RuntimeError(answer["failure"])
    return answer


def judge_case(ours: Worker, theirs: Worker, name: str, path: str, rounds: int) -> tuple[bool, float]:
    case = CASES[name]
    ask(theirs, "reference", name, path)
    got, peer = ask(ours, "check", name, path), ask(theirs, "check", name, path)
    steps = max(1, round(ROUND_SECONDS / ask(theirs, "time", name, 1)["seconds"]))
    times: dict[Worker, list[float]] = {ours: [], theirs: []}
    for turn in range(rounds):
        for worker in (ours, theirs) if turn % 2 else (theirs, ours):
            times[worker].append(ask(worker, "time", name, steps)["seconds"])
    ratios = [slow / fast for fast, slow in zip(times[ours], times[theirs])]
    low, ratio, high = statistics.quantiles(2 * ratios, method="inclusive")  # which needs two values
    # The profiler may leave a process's launches slower, so both have it.
    served, _ = [ask(worker, "share", name)["share"] for worker in (ours, theirs)]
    passed = (got["error"] <= case.most_error * peer["error"] and served >= LEAST_SERVED and
              ratio >= case.least_speed_up and peer["counts"] == [0, 0])
    return report(passed, f"{name}: {1e3 * statistics.median(times[ours]):.2f} ms, "
                          f"cuBLAS {1e3 * statistics.median(times[theirs]):.2f} ms, {ratio:.3f} times "
                          f"(quartiles {low:.2f} and {high:.2f}; needs {case.least_speed_up}); "
                          f"{served:.0%} of GEMM time served (needs {LEAST_SERVED:.0%}), "
                          f"{got['counts'][0]} of {sum(got['counts'])} calls; "
                          f"error {got['error']:.2e}, cuBLAS {peer['error']:.2e}"), ratio


def judge_invariance(ours: Worker, theirs: Worker, type_name: str) -> bool:
    got, peer = ask(ours, "invariance", type_name), ask(theirs, "invariance", type_name)
    served, passed_on = got["counts"]
    return report(got["differing"] == 0 and served > 0 and passed_on == 0,
                  f"{INVARIANCE} in {type_name}: {got['differing']} elements differ (cuBLAS {peer['differing']}); "
                  f"{served} of {served + passed_on} calls served")


def read_options() -> argparse.Namespace:
    every = [*CASES, INVARIANCE]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("library", help="the path of libgemmlet_cublas.so")
    parser.add_argument("cases", nargs="*", default=["*"], help=f"names or patterns of: {', '.join(every)}")
    parser.add_argument("--rounds", type=int, default=31,
                        help=f"of {ROUND_SECONDS} s for each process (default: 31)")
    parser.add_argument("--tiny", action="store_true", help="shrink the models, to try this script")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda", help="on the CPU nothing is served")
    options = parser.parse_args()
    if not os.path.isfile(options.library) or options.rounds < 1:
        parser.error(f"there is no file {options.library}" if options.rounds > 0 else "--rounds must be at least 1")
    for pattern in options.cases:
        if not fnmatch.filter(every, pattern):
            parser.error(f"'{pattern}' matches none of {', '.join(every)}")
    options.cases = [name for name in every if any(fnmatch.fnmatch(name, pattern) for pattern in options.cases)]
    return options


def main() -> int:
    if sys.argv[1:] == ["--worker"]:
        work({"load": load, "reference": save_reference, "check": check, "time": time_steps,
              "share": served_share, "invariance": check_invariance})
        return 0
    options = read_options()
    os.environ.update(MODELS_DEVICE=options.device, MODELS_TINY="1" if options.tiny else "")
    switches = {name: CASES[name].switch if name in CASES else "GEMMLET_BATCH_INVARIANT=1" for name in options.cases}
    theirs = Worker(__file__, {"LD_PRELOAD": ""})
    preloaded = {switch: Worker(__file__, {"LD_PRELOAD": os.path.abspath(options.library),
                                           **dict([switch.split("=")] if switch else [])})
                 for switch in set(switches.values())}
    workers = [theirs, *preloaded.values()]
    for worker in workers:
        worker.send("load")
    print(*{str(*worker.receive().values()) for worker in workers}, flush=True)

    results, ratios = [], []
    with tempfile.TemporaryDirectory() as folder:
        for name, switch in switches.items():
            try:
                if name == INVARIANCE:
                    results += [judge_invariance(preloaded[switch], theirs, type_name)
                                for type_name in ("bfloat16", "float16", "float32")]
                    continue
                passed, ratio = judge_case(preloaded[switch], theirs, name, f"{folder}/reference", options.rounds)
                results.append(passed)
                ratios += [] if switch else [ratio]
            except RuntimeError as error:
                results.append(report(False, f"{name}: {error}"))
    if len(ratios) == sum(not case.switch for case in CASES.values()):
        mean = statistics.geometric_mean(ratios)
        results.append(report(mean >= LEAST_MEAN, f"the geometric mean is {mean:.3f} (needs {LEAST_MEAN})"))
    results += [worker.close() for worker in workers]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
