"""What is measured. Each function runs in a process of its own, and returns rows of figures."""

import statistics
from collections import Counter, deque
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine import DefaultScope
from mmengine.dataset import Compose, pseudo_collate

from feater_mm import zoo
from feater_mm.backends.choice import installed
from feater_mm.benchmark.complexity import build_without_smpl, measure
from feater_mm.benchmark.timing import Row, against_unit, clock, peak_mb, seconds, unit_work
from feater_mm.errors import InputError
from feater_mm.geometry.skeleton import NUM_POINTS
from feater_mm.inference.inferencer import Inferencer
from feater_mm.inference.loading import read_config
from feater_mm.inference.sample import SAMPLE_BOX, SAMPLE_PHOTO
from feater_mm.media.encoder import VideoEncoder
from feater_mm.media.images import read_image
from feater_mm.media.replay import replay
from feater_mm.media.video import read_frames
from feater_mm.models.heads.mesh_head import is_mesh_model
from feater_mm.outputs.overlay import Painter
from feater_mm.outputs.saving import save_clip
from feater_mm.utils.devices import choose_device, fast_bfloat16
from feater_mm.utils.startup import keep_freed_memory
from feater_mm.weights.files import write_weights

_TRAINING_BATCH = 4


def prepare(
    options: Row, backends: list[str], folder: Path
) -> tuple[Row, Row, list[tuple[str, str]]]:
    """Compile every backend, so that no timing pays for it.

    Returns ``Inferencer``'s options, facts about the model, and the pairs of backend and precision
    that differ.
    """
    entry = zoo.find_model(options["model"])
    config = read_config(entry.config)
    trained = bool(options["weights"] or entry.weights)
    if not trained:  # Speed does not depend on the weights.
        write_weights(folder / "random.pth", build_without_smpl(config).state_dict())
        body = "open" if is_mesh_model(config.model) else None
        options = {**options, "weights": folder / "random.pth", "body": body}
    on_cpu = choose_device(options["device"]).type == "cpu"
    variants: dict[Any, tuple[str, str]] = {}
    for backend in (name for name in backends if installed(name) and (on_cpu or name == "torch")):
        for precision in ("full", "reduced"):
            inferencer = Inferencer(**options, backend=backend, precision=precision)
            inferencer(SAMPLE_PHOTO, SAMPLE_BOX[None])
            variants.setdefault(inferencer.backend, (backend, precision))
    facts = {
        "model": entry.name,
        "weights": "trained" if trained else "random",
        **measure(config)._asdict(),
        "auto": " ".join(Inferencer(**options).backend),
        "threads": torch.get_num_threads(),
        "torch": str(torch.__version__),
    }
    return options, facts, list(variants.values())


def alone(inferencer: Inferencer) -> Callable[[torch.Tensor], object]:
    """The function from normalised crops to the model's output."""
    backend = inferencer.estimator.backend
    return backend if inferencer.body else partial(backend.as_model(), data_samples=None)


@torch.inference_mode()
def model_alone(options: Row, backend: str, precision: str, rounds: int) -> list[Row]:
    """The model ``alone``, for one person and for eight."""
    inferencer = Inferencer(**options, backend=backend, precision=precision)
    crops, run = inferencer.estimator.sample_crops().contiguous(), alone(inferencer)
    works = {batch: partial(run, crops[:batch]) for batch in (1, 8)}
    peaks = {batch: (work(), peak_mb())[1] for batch, work in works.items()}
    return [
        {
            "backend": backend,
            "dtype": inferencer.backend.dtype,
            "batch": batch,
            **against_unit(
                work,
                unit_work(batch, inferencer.device),
                batch,
                rounds if batch == 1 else rounds // 3 + 1,
            ),
            "processpeak_mb": peaks[batch],
        }
        for batch, work in works.items()
    ]


def write_video(path: Path, images: Iterable[np.ndarray]) -> Path:
    """At 30 frames a second."""
    with closing(VideoEncoder(path, 30)) as encoder:
        for index, image in enumerate(images):
            encoder.add(image, index / 30)
    return path


def panned_photo(folder: Path) -> Path:
    """Two seconds of 720p, with one large person."""
    photo = np.pad(
        read_image(SAMPLE_PHOTO).repeat(2, 0).repeat(2, 1), ((80, 0), (440, 440), (0, 0)), "edge"
    )
    return write_video(folder / "panned.mp4", (photo[:, 4 * i : 4 * i + 1280] for i in range(60)))


def pipeline(options: Row, video: Path | None, folder: Path, rounds: int) -> list[Row]:
    """The stages of ``feater infer`` on a video, on the backend ``auto``, per person and frame."""
    video, inferencer = video or panned_photo(folder), Inferencer(**options)
    spent: Counter[str] = Counter()

    def timed(owner: Any, name: str, stage: str) -> None:
        function: Callable = getattr(owner, name)

        def wrapper(*args: Any, **kwargs: Any) -> Any:
            start, result = clock(), function(*args, **kwargs)
            spent[stage] += clock() - start  # type: ignore[assignment]
            return result

        setattr(owner, name, wrapper)

    timed(inferencer.detector, "candidates", "detect")
    timed(inferencer.detector, "candidates_in", "detect")
    timed(inferencer.estimator, "crop", "crop")
    timed(inferencer.estimator.backend, "features", "network")
    timed(inferencer.estimator.backend, "solve", "head and kinematics")
    clip = inferencer.clip(video)  # This run also warms everything up.
    if not (people := sum(map(len, clip.tracks))):
        raise InputError(f"{video}: nobody is found in it, so there is nothing to time.")
    paint = Painter(clip.model)
    decoding = seconds(lambda: deque(replay(video, clip), 0))
    painting = seconds(
        lambda: deque(map(paint, replay(video, clip), clip.people(), strict=False), 0)
    )
    overlay = seconds(lambda: save_clip(clip, folder / "result", ["overlay"], video))
    drawing = {"decode again": decoding, "draw": painting - decoding, "encode": overlay - painting}

    unit, runs = unit_work(1, inferencer.device), []
    for _ in range(rounds // 3 + 1):
        spent.clear()
        whole = seconds(lambda: save_clip(inferencer.clip(video), folder / "result", ["json"]))
        stages = {"decode": seconds(lambda: sum(1 for _ in read_frames(video))), **spent}
        stages["place, track, smooth, JSON"] = whole - sum(stages.values())
        stages |= {"whole, JSON only": whole, **drawing}
        runs.append((stages, statistics.median(seconds(unit) for _ in range(5))))
    return [
        {
            "stage": stage,
            "H": statistics.median(stages[stage] / h for stages, h in runs) / people,
            "ms": 1000 * statistics.median(stages[stage] for stages, _ in runs) / people,
        }
        for stage in runs[0][0]
    ]


def _labelled_batch(config: Any) -> dict:
    """The sample photo with random labels, through the config's own crop and targets."""
    *crop, pack = config.test_dataloader.dataset.pipeline
    targets = [
        step
        for step in config.train_dataloader.dataset.pipeline
        if step.type.startswith("Generate")
    ]
    with DefaultScope.overwrite_default_scope("mmpose"):
        steps = Compose([*crop, *targets, pack])
    count = config.model.head.get("out_channels", NUM_POINTS)
    sample = {
        "img": read_image(SAMPLE_PHOTO),
        "bbox": SAMPLE_BOX[None],
        "keypoints": np.random.default_rng(0).uniform(50, 200, (1, count, 2)).astype(np.float32),
        "keypoints_visible": np.ones((1, count), np.float32),
    }
    return pseudo_collate([steps(dict(sample)) for _ in range(_TRAINING_BATCH)])


def training(options: Row, rounds: int) -> list[Row]:
    """Forward, loss and backward. Here the unit has a backward pass too."""
    keep_freed_memory()  # as the training loops do
    config, device = (
        read_config(zoo.find_model(options["model"]).config),
        choose_device(options["device"]),
    )
    if "pretrained" in config.model.backbone:  # With one, it starts from unset memory.
        config.model.backbone.pretrained = None
    model = build_without_smpl(config).to(device).train()
    batch = model.data_preprocessor(_labelled_batch(config), True)
    weights = {
        tensor.untyped_storage().data_ptr() for tensor in (*model.parameters(), *model.buffers())
    }
    saved: dict[int, int] = {}

    def note(tensor: torch.Tensor) -> torch.Tensor:
        if not tensor.is_sparse and (storage := tensor.untyped_storage()).data_ptr() not in weights:
            saved[storage.data_ptr()] = storage.nbytes()
        return tensor

    rows, unit = [], unit_work(_TRAINING_BATCH, device, training=True)
    for mixed in {False, fast_bfloat16(device.type)._enabled}:

        def loss(mixed: bool = mixed) -> torch.Tensor:
            with torch.autocast(device.type, torch.bfloat16, mixed):
                return model.parse_losses(model(**batch, mode="loss"))[0]

        saved.clear()
        with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
            first = loss()
        first.backward()
        times = against_unit(lambda: loss().backward(), unit, _TRAINING_BATCH, rounds // 3 + 1)
        memory = {"saved_mb": sum(saved.values()) / _TRAINING_BATCH / 1e6}
        rows.append(
            {
                "dtype": "bfloat16" if mixed else "float32",
                "batch": _TRAINING_BATCH,
                **times,
                **memory,
            }
        )
    return rows
