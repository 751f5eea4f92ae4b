"""The content of the structured report: DICOM's Measurement Report, template TID 1500."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from highdicom import sr
from pydicom import Dataset
from pydicom.sr.coding import Code

from keras_pneumonia.gateway import uids
from keras_pneumonia.gateway.wording import RESEARCH_ONLY, describe
from keras_pneumonia.runtime.prediction import Answer

SCHEME = "99KPNEUMONIA"
"""A private coding scheme: a model's classes are whatever its user named them."""
_STATUS = Code("status", SCHEME, "Status")
_POSITIVE = Code("positive", SCHEME, "Reaches the threshold for disease")
_SCORE = Code("score", SCHEME, "Probability of disease")
_BOX_SCORE = Code("box_score", SCHEME, "Score of the box")
_YES_OR_NO = {True: Code("373066001", "SCT", "Yes"), False: Code("373067005", "SCT", "No")}
_FINDING = Code("121071", "DCM", "Finding")
_COMMENT = Code("121106", "DCM", "Comment")
_DEVICE = sr.CodedConcept("121007", "DCM", "Device")
_IMAGING = Code("363679005", "SCT", "Imaging procedure")
_NO_UNITS = Code("1", "UCUM", "no units")


def report_content(film: Dataset, answers: Sequence[Answer], uid: str) -> sr.MeasurementReport:
    """One group for each frame's answer, and one for each box. ``uid`` is the report's own."""
    model = answers[0].model
    device = sr.DeviceObserverIdentifyingAttributes(uids.derive(model), model_name=model)
    observer = sr.ObservationContext(observer_device_context=sr.ObserverContext(_DEVICE, device))
    groups = [group for answer in answers for group in _groups(film, answer, uid)]
    return sr.MeasurementReport(observer, _IMAGING, groups)


def _groups(film: Dataset, answer: Answer, uid: str) -> Iterator[Any]:
    frames = None if answer.frame is None else [answer.frame + 1]
    source = (film.SOPClassUID, film.SOPInstanceUID, frames)

    def tracking(name: str) -> sr.TrackingIdentifier:
        name += f", frame {frames[0]}" if frames else ""
        return sr.TrackingIdentifier(uids.derive(uid, name), name)

    whole = sr.MeasurementsAndQualitativeEvaluations(
        tracking("Whole image"),
        finding_type=_term(answer.label) if answer.label else None,
        measurements=_numbers(answer),
        qualitative_evaluations=_decisions(answer),
        source_images=[sr.SourceImageForMeasurementGroup(*source)],
    )
    words = "\r\n".join([RESEARCH_ONLY, *describe(answer), f"Model: {answer.model}"])
    whole[0].ContentSequence.append(sr.TextContentItem(_COMMENT, words, "CONTAINS"))
    yield whole
    for number, box in enumerate(answer.boxes or [], 1):
        left, top, right, bottom = box["box"]
        corners = [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]
        yield sr.PlanarROIMeasurementsAndQualitativeEvaluations(
            tracking(f"Box {number}"),
            sr.ImageRegion("POLYLINE", np.array(corners), sr.SourceImageForRegion(*source)),
            finding_type=_term(box["label"]),
            measurements=[sr.Measurement(_BOX_SCORE, box["score"], _NO_UNITS)],
        )


def _numbers(answer: Answer) -> list[sr.Measurement]:
    numbers = [
        (_term(name, "p:", "Probability of "), value)
        for name, value in (answer.probabilities or {}).items()
    ]
    if answer.positive is not None and answer.score is not None:
        numbers.insert(0, (_SCORE, answer.score))
    return [sr.Measurement(name, value, _NO_UNITS) for name, value in numbers]


def _decisions(answer: Answer) -> list[sr.QualitativeEvaluation]:
    decisions = [(_STATUS, _term(answer.status))]
    if answer.positive is not None:
        decisions.append((_POSITIVE, _YES_OR_NO[answer.positive]))
    # The label is already the group's finding.
    decisions += [(_FINDING, _term(name)) for name in answer.findings or [] if name != answer.label]
    return [sr.QualitativeEvaluation(name, value) for name, value in decisions]


def _term(name: str, prefix: str = "", opening: str = "") -> Code:
    """A code for a name. A backslash would split a DICOM value, and a meaning holds 64 bytes."""
    name = " ".join(name.replace("\\", "/").split())
    meaning = (opening + name).encode()[:64].decode(errors="ignore")
    return Code(prefix + name, SCHEME, meaning)
