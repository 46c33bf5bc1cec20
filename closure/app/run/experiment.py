"""The work of one run: data, training or given weights, and the files that record it."""

import logging
import time
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import torch

from closure import checkpoints
from closure.app.build import checks, datasets, models
from closure.app.build.placement import placement
from closure.app.config import stored
from closure.app.config.schema import Config, Resolved
from closure.app.resolve import resolve
from closure.app.resolve.fingerprint import warn_if_changed
from closure.app.run import author_weights
from closure.app.run.assessment import Assessment
from closure.app.run.folder import RunFolder
from closure.data import Trajectories, storage
from closure.errors import SetupError
from closure.files import write_stamped
from closure.models import ContinuousModel
from closure.modules import count_numbers, in_precision, weights_of
from closure.processes.interrupts import interruptible
from closure.provenance import provenance
from closure.reporting import tensorboard
from closure.reporting.progress import progress_bar, training_note
from closure.reporting.run_summary import describe_protocol
from closure.tensors import full_precision
from closure.training import Trainer
from closure.training.loop import TrainingProgress

logger = logging.getLogger(__name__)


class Experiment:
    """Constructing it resolves and checks the config, unless its `settings` are known from an earlier start."""

    def __init__(self, config: Config, settings: Resolved | None = None) -> None:
        self.started, self.notes = time.perf_counter(), list[str]()
        self.generator = datasets.accelerator_for(config, data=True)
        self.settings = settings = settings or resolve(config, self.notes, self.generator)
        self.accelerator = datasets.accelerator_for(settings)
        self.data_seconds, self.earlier_seconds = time.perf_counter() - self.started, 0.0
        self.model, self.evaluation = checks.checked_model(settings), models.evaluation(settings)
        (self.device, choice), self.dtype = placement(settings), models.dtype(settings)
        self.notes += filter(None, [choice])
        self.baseline: ContinuousModel | None = None
        try:
            self.baseline = in_precision(models.baseline(settings.on_test_domain()), self.dtype).to(self.device)
        except SetupError as reason:  # a model without f can use a solver that f itself cannot
            self.notes.append(f"There is no baseline: {reason}")
        if settings.run:
            evaluated = RunFolder(settings.run)
            evaluated.load_weights(self.model, settings.training.keep)
            if trained_with := stored.read_beside(evaluated.path, settings):
                warn_if_changed(trained_with, evaluated.path)
        elif settings.weights:
            author_weights.load_into(self.model, settings)
        elif settings.source and not (config.resume and (Path(config.resume).expanduser() / "resume.pt").exists()):
            RunFolder(settings.source).load_weights(self.model, stored.read(settings.source).training.keep)
        self.model.to(self.device)
        self.trainer: Trainer | None = None

    def run(self, folder: RunFolder) -> dict[str, Any]:
        """Runs into `folder`, going on from its checkpoint if it has one, and returns the metrics."""
        settings, path = self.settings, folder.path
        for note in self.notes:
            logger.info("%s", note)
        if not folder.has_run():
            stored.write(path, settings)
            origins = {"seed": settings.seed, "sources": settings.context.sources}
            write_stamped(path / "provenance.json", provenance(self.device) | origins)
        for name in ("metrics.json", "traceback.txt"):
            (path / name).unlink(missing_ok=True)
        on_device = torch.cuda.device(self.device) if self.device.type == "cuda" else nullcontext()
        spilling = storage.spilling_into(Path(settings.data.cache_dir).expanduser())
        with on_device, spilling, full_precision(next(self.model.parameters())):
            test, validation = self._load("test"), self._load("validation") if "validation" in settings.splits else None
            if settings.will_train and validation:
                self._train(folder, validation)
            else:
                for name in ("best.pt", "last.pt"):
                    checkpoints.save(path / name, {"weights": weights_of(self.model)})
            title = ", ".join(filter(None, [settings.name, describe_protocol(self.metrics(""))]))
            assessment = Assessment(settings, self.model, self.baseline, self.accelerator, path, title)
            results = assessment.run(test, validation, self.trainer.progress.history if self.trainer else [])
        metrics = self.metrics("diverged" if self.trainer and self.trainer.progress.diverged else "finished") | results
        write_stamped(path / "metrics.json", metrics)
        return metrics

    def metrics(self, status: str) -> dict[str, Any]:
        settings, trainer = self.settings, self.trainer
        progress = trainer.progress if trainer else TrainingProgress()
        routes = self.generator.routes() | self.accelerator.routes()
        return {
            "status": status,
            "name": settings.name,
            "protocol": settings.protocol,
            "weights": "published" if settings.weights else "trained",
            "parameters": count_numbers(list(self.model.parameters())),
            "updates": progress.updates,
            "skipped_updates": progress.skipped,
            "best_update": progress.best_update,
            "test": None,
            "validation": None,
            "baseline": None,
            "published": settings.published.plain(),
            "route": {loop: route.tier for loop, route in routes.items()},
            "route_reasons": {loop: route.reason for loop, route in routes.items() if route.reason},
            "seconds": {
                "total": self._elapsed(),
                "data": self.data_seconds - self.generator.preparation_seconds,
                "compile": self.accelerator.preparation_seconds + self.generator.preparation_seconds,
                "training": progress.seconds,
                "per_update": trainer.seconds_per_update if trainer else None,
            },
        }

    def _elapsed(self) -> float:
        return self.earlier_seconds + time.perf_counter() - self.started

    def _load(self, split: str) -> Trajectories:
        started = time.perf_counter()
        data = datasets.load(self.settings, split, self.generator).to(self.device, self.dtype)
        self.data_seconds += time.perf_counter() - started
        return data

    def _train(self, folder: RunFolder, validation: Trajectories) -> None:
        settings, stages = self.settings, models.stages(self.settings)
        torch.manual_seed(settings.seed % 2**64)
        given = self.model, stages, self._load("train"), validation, self.evaluation, settings.seed
        graphs, fresh = bool(settings.accelerate), partial(models.fresh_weights, settings)
        trainer = self.trainer = Trainer(*given, settings.training.max_updates, cuda_graphs=graphs, fresh_weights=fresh)
        if (folder.path / "resume.pt").exists():
            saved = checkpoints.load(folder.path / "resume.pt")
            trainer.load_state_dict(saved["trainer"])
            checkpoints.restore_random_states(saved, self.device)
            self.earlier_seconds = saved["seconds"]
            logger.info("Resuming from update %d.", trainer.progress.updates)
        with (
            interruptible(deferred=True) as signals,
            progress_bar(f"Training for {trainer.total:,} updates") as report,
            self.accelerator.active(trainer.planned_steps, stages[-1].batch_size, "training"),
            tensorboard.event_log(folder.path / "tensorboard", settings.tensorboard) as log,
        ):
            if settings.init and not trainer.progress.updates:
                trainer.keep_start()
            last_save = time.monotonic()
            for progress in trainer.steps():
                report(progress.updates / trainer.total, training_note(progress.history))
                log(progress.history)
                if signals:
                    break
                if time.monotonic() - last_save >= settings.checkpoint_seconds:
                    self._save(folder, trainer)
                    last_save = time.monotonic()
            self._save(folder, trainer)
        if settings.training.keep == "best":
            self.model.load_state_dict(trainer.best_weights)

    def _save(self, folder: RunFolder, trainer: Trainer) -> None:
        state, random = trainer.state_dict(), checkpoints.random_states(self.device)
        checkpoints.save(folder.path / "resume.pt", {"trainer": state, "seconds": self._elapsed()} | random)
        checkpoints.save(folder.path / "last.pt", {"weights": state["weights"]})
        checkpoints.save(folder.path / "best.pt", {"weights": state["best_weights"]})
        folder.write_history(trainer.progress.history)
