"""What ``predict`` prints, and the table that it writes."""

import contextlib
import json as json_module
from pathlib import Path
from typing import Any

from keras_pneumonia.cli.running import SOME_INPUTS_FAILED
from keras_pneumonia.runtime.prediction import Answer
from keras_pneumonia.runtime.predictor import Predictor
from keras_pneumonia.support.console import discard_output, printable, say
from keras_pneumonia.workflows.answer_table import answer_table


def print_answers(
    paths: list[str], json: bool = False, csv: Path | None = None, **options: Any
) -> int:
    predictor = Predictor(**options)
    answers, contracts = predictor.answer_all(paths), [one.contract for one in predictor.models]
    label_width = max(len(name) for one in contracts for name in ["label", *one.classes])
    names_model, exit_status = len(contracts) > 1, 0

    def row(status: str, label: str, score: str, model: str, file: str) -> str:
        model = f"{model.partition('/')[0]:<9}  " * names_model
        return printable(f"{status:<13} {label:<{label_width}}  {score:>5}  {model}{file}")

    def show(line: str) -> None:
        try:
            print(line)
        except BrokenPipeError:
            if not csv:
                raise
            discard_output()  # the reader has had enough, but the table must still be whole

    with answer_table(csv, paths, contracts) if csv else contextlib.nullcontext() as add:
        if any(contract.synthetic for contract in contracts):
            say(
                "This model was trained on synthetic phantoms. It says nothing about real patients."
            )
        if not json:
            show(row("status", "label", "score", "model", "file"))
        for answer in answers:
            if json:
                show(json_module.dumps(answer.to_json()))
            else:
                score = "-" if answer.score is None else f"{answer.score:.3f}"
                model = "-" if answer.status == "error" else answer.model
                show(row(answer.status, answer.label or "-", score, model, _file(answer)))
            if add:
                add(answer)
            if answer.status == "error":
                exit_status = SOME_INPUTS_FAILED
    return exit_status


def _file(answer: Answer) -> str:
    """The file, with its frame and with the reason, boxes or findings."""
    boxes = [f"{b['label']} {b['score']:.2f} at {b['box']}" for b in answer.boxes or []]
    boxed = {box["label"] for box in answer.boxes or []}
    others = [name for name in answer.findings or [] if name not in boxed]
    remarks = answer.reason or "; ".join([*boxes, *others])
    frame = "" if answer.frame is None else f" [frame {answer.frame}]"
    return answer.file + frame + (f"  ({remarks})" if remarks else "")
