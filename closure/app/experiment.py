"""One run: data, training or given weights, evaluation, and the files that record it."""

import logging
import time
from contextlib import nullcontext
from functools import partial
from typing import Any

import torch

from closure.acceleration import Accelerator
from closure.app import author_weights, build, checks, datasets, diagnostics, tensorboard
from closure.app.interrupts import deferred_interrupt
from closure.app.progress import progress_bar
from closure.app.run_folder import RunFolder
from closure.app.settings import Settings
from closure.app.settle import settled
from closure.app.summary import describe_protocol
from closure.app.trained import load_weights
from closure.data import Trajectories
from closure.data.forecasts import write_forecasts
from closure.errors import SetupError
from closure.evaluation import Scores
from closure.models import Model
from closure.modules import count_numbers, in_precision, weights_of
from closure.tensors import full_precision
from closure.training import Trainer
from closure.training.loop import Progress

logger = logging.getLogger(__name__)


class Experiment:
    """Constructing it settles and checks the settings. It makes data only if an `auto` setting must be measured."""

    def __init__(self, settings: Settings) -> None:
        self.started = time.perf_counter()
        self.will_train = not (settings["weights"] or settings["run"])
        self.generator = datasets.generator(settings)
        settings, self.notes = settled(settings, self.will_train, self.generator)
        self.data_seconds, self.earlier_seconds = time.perf_counter() - self.started, 0.0
        self.settings = author_weights.without_scaling(settings) if settings["weights"] else settings
        self.model = checks.checked_model(self.settings, self.will_train)
        self.baseline: Model | None
        try:
            self.baseline = build.baseline(settings)
        except SetupError as reason:  # a model without f can use a solver that f itself cannot
            self.baseline, self.no_baseline_reason = None, str(reason)
        if settings["run"]:
            load_weights(self.model, RunFolder(str(settings["run"])), settings["training"]["keep"])
        elif settings["weights"]:
            author_weights.load_into(self.model, self.settings)
        self.device, self.dtype = build.device(settings["device"]), build.dtype(settings["dtype"])
        self.model.to(self.device)
        self.accelerator = Accelerator(settings["accelerate"])
        self.trainer: Trainer | None = None

    def run(self, folder: RunFolder) -> dict[str, Any]:
        """Runs into `folder`, going on from its checkpoint if it has one, and returns the metrics."""
        for note in self.notes:
            logger.info("%s", note)
        folder.write_settings(self.settings)
        folder.write_provenance(self.settings, self.device)
        for name in ("metrics.json", "traceback.txt"):
            (folder.path / name).unlink(missing_ok=True)
        on_device = torch.cuda.device(self.device) if self.device.type == "cuda" else nullcontext()
        with on_device, full_precision(next(self.model.parameters())):
            test = self._load("test")
            if self.will_train:
                self._train(folder)
            else:
                for name in ("best", "last"):
                    folder.save(name, {"weights": weights_of(self.model)})
            results = self._evaluate(folder, test)
        metrics = self.metrics("diverged" if self.trainer and self.trainer.progress.diverged else "finished") | results
        folder.write_metrics(metrics)
        return metrics

    def metrics(self, status: str) -> dict[str, Any]:
        settings, trainer = self.settings, self.trainer
        progress = trainer.progress if trainer else Progress()
        routes = self.generator.routes() | self.accelerator.routes()
        return {
            "status": status,
            "name": settings["name"],
            "protocol": settings["protocol"],
            "weights": "published" if settings["weights"] else "trained",
            "parameters": count_numbers(list(self.model.parameters())),
            "updates": progress.updates,
            "skipped_updates": progress.skipped,
            "best_update": progress.best_update,
            "test": None,
            "baseline": None,
            "published": settings["published"],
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

    def _train(self, folder: RunFolder) -> None:
        settings, stages = self.settings, build.stages(self.settings)
        torch.manual_seed(settings["seed"] % 2**64)
        trainer = self.trainer = Trainer(
            self.model,
            stages,
            self._load("train"),
            self._load("validation"),
            build.evaluation(settings),
            settings["seed"],
            settings["training"]["max_updates"],
            cuda_graphs=bool(settings["accelerate"]),
            fresh_weights=partial(build.fresh_weights, settings),
        )
        if (folder.path / "resume.pt").exists():
            saved = folder.load("resume")
            trainer.load_state_dict(saved["trainer"])
            torch.set_rng_state(saved["random_state"])
            if self.device.type == "cuda" and "cuda_random_state" in saved:
                torch.cuda.set_rng_state(saved["cuda_random_state"])
            self.earlier_seconds = saved["seconds"]
            logger.info("Resuming from update %d.", trainer.progress.updates)
        planned_steps = trainer.total * max(stage.window(self.model) for stage in stages)
        with (
            deferred_interrupt() as stop,
            progress_bar(f"Training for {trainer.total:,} updates") as report,
            self.accelerator.active(planned_steps, stages[-1].batch_size, "training"),
            tensorboard.event_log(folder.path / "tensorboard", settings["tensorboard"]) as log,
        ):
            last_save = time.monotonic()
            for progress in trainer.steps():
                report(progress.updates / trainer.total, _note(progress))
                log(progress.history)
                if stop.is_set():
                    break
                if time.monotonic() - last_save >= settings["checkpoint_seconds"]:
                    self._save(folder, trainer)
                    last_save = time.monotonic()
            self._save(folder, trainer)
        if settings["training"]["keep"] == "best":
            self.model.load_state_dict(trainer.best_weights)

    def _save(self, folder: RunFolder, trainer: Trainer) -> None:
        state = trainer.state_dict()
        random = {"random_state": torch.get_rng_state()}
        random |= {"cuda_random_state": torch.cuda.get_rng_state()} if self.device.type == "cuda" else {}
        folder.save("resume", {"trainer": state, "seconds": self._elapsed()} | random)
        folder.save("last", {"weights": state["weights"]})
        folder.save("best", {"weights": state["best_weights"]})
        folder.write_history(trainer.progress.history)

    def _evaluate(self, folder: RunFolder, test: Trajectories) -> dict[str, Any]:
        from closure.reporting import run_figures

        evaluation, dt = build.evaluation(self.settings), test.dt
        with self.accelerator.active(evaluation.steps, len(evaluation.window_starts(test)[0]), "evaluation"):
            scores: dict[str, Scores] = {"test": evaluation(self.model, test)}
            if self.baseline:
                scores["baseline"] = evaluation(in_precision(self.baseline, self.dtype).to(self.device), test)
            else:
                logger.info("There is no baseline: %s", self.no_baseline_reason)
            prediction, reference = next(evaluation.forecasts(self.model, test.head(1)))
            if self.settings["forecasts"]:
                self._save_forecasts(folder, test.head(self.settings["forecasts"], evaluation.window))
        with self.accelerator.active(label="diagnostics"):
            found = diagnostics.run(self.settings, self.model, self.baseline, test)
        folder.write_json("scores.json", {name: result.details() for name, result in scores.items()})
        if found:
            folder.write_json("diagnostics.json", found)
        if self.settings["figures"]:
            label = f"{self.settings['name']}, {describe_protocol(self.metrics(''))}"
            figures = run_figures.Figures(folder.path / "figures", label, dt, evaluation)
            figures.forecast(reference[0], prediction[0], scores["test"], build.grid(self.settings["pde"]))
            figures.error_growth(scores)
            figures.diagnostics(found)
            if self.trainer:
                figures.loss(self.trainer.progress.history)
        return {name: result.summary() | {"relative": evaluation.is_relative} for name, result in scores.items()}

    def _save_forecasts(self, folder: RunFolder, windows: Trajectories) -> None:
        evaluation = build.evaluation(self.settings)
        fields = {"reference": windows.snapshots[:, evaluation.context :]}
        for name, model in (("forecast", self.model), ("baseline", self.baseline)):
            if model:
                fields[name] = torch.cat([prediction for prediction, _ in evaluation.forecasts(model, windows)])
        times = windows.start_times + (evaluation.context - 1) * windows.dt
        write_forecasts(folder.path / "forecasts.h5", fields, build.grid(self.settings["pde"]), windows.dt, times)


def _note(progress: Progress) -> str:
    rows = progress.history
    validated = next((row for row in reversed(rows) if row["validation"] is not None), None)
    note = f"loss {rows[-1]['loss']:.3g}" if rows else ""
    return note + (f", validation {validated['metric']} {validated['validation']:.3g}" if validated else "")
