"""A film's answers as DICOM files for the same study: a report, and a picture for each frame."""

import io
import json
from collections.abc import Sequence
from typing import Any

import highdicom
from highdicom.coding_schemes import CodingSchemeIdentificationItem
from pydicom import Dataset

from keras_pneumonia import __version__
from keras_pneumonia.gateway import uids
from keras_pneumonia.gateway.capture import captioned
from keras_pneumonia.gateway.report import SCHEME, report_content
from keras_pneumonia.gateway.wording import RESEARCH_ONLY, describe
from keras_pneumonia.runtime.prediction import Answer

MANUFACTURER = "keras-pneumonia"
_SERIES_NUMBERS = {"report": 9001, "picture": 9002}
_UIDS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID")
_MAY_BE_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime"),
)


def result_files(film: Dataset, answers: Sequence[Answer]) -> list[bytes]:
    """Encode the results. ``film`` is the header; a frame that was refused gets no picture."""
    results = [_report(film, answers)]
    results += [_capture(film, answer) for answer in answers if answer.picture is not None]
    is_ascii = json.dumps([a.to_json() for a in answers], ensure_ascii=False).isascii()
    character_set = film.get("SpecificCharacterSet") if is_ascii else "ISO_IR 192"
    if not is_ascii:
        film.decode()
    files = []
    for result in results:
        result.copy_patient_and_study_information(film)
        if character_set:
            result.SpecificCharacterSet = character_set
        file = io.BytesIO()
        result.save_as(file, enforce_file_format=True)
        files.append(file.getvalue())
    return files


def _identity(film: Dataset, answer: Answer, kind: str) -> dict[str, Any]:
    """A damaged film's report must not take the UID that its whole copy will need."""
    series = uids.derive([str(film[k].value) for k in _UIDS], answer.model, kind)
    number = 1 if kind == "report" else (answer.frame or 0) + 1
    return {
        "series_instance_uid": series,
        "series_number": _SERIES_NUMBERS[kind],
        "series_description": f"RESEARCH ONLY: {MANUFACTURER} {kind}",
        "sop_instance_uid": uids.derive(series, number, answer.status == "error"),
        "instance_number": number,
        "manufacturer": MANUFACTURER,
        "software_versions": __version__,
    }


def _report(film: Dataset, answers: Sequence[Answer]) -> highdicom.SOPClass:
    # highdicom rejects what devices write, such as the sex "U", so the patient is copied later.
    evidence = Dataset()
    for keyword in (*_UIDS, *_MAY_BE_EMPTY):
        setattr(evidence, keyword, film[keyword].value if keyword in _UIDS else None)
    identity = _identity(film, answers[-1], "report")
    return highdicom.sr.ComprehensiveSR(
        [evidence],
        report_content(film, answers, identity["sop_instance_uid"]),
        is_complete=True,
        coding_schemes=[CodingSchemeIdentificationItem(SCHEME, MANUFACTURER)],
        **identity,
    )


def _capture(film: Dataset, answer: Answer) -> highdicom.SOPClass:
    assert answer.picture is not None
    capture = highdicom.sc.SCImage(
        captioned(answer, answer.picture),
        photometric_interpretation="RGB",
        bits_allocated=8,
        coordinate_system="PATIENT",
        patient_orientation=("L", "F"),
        study_instance_uid=film.StudyInstanceUID,
        **_identity(film, answer, "picture"),
    )
    capture.PatientOrientation = film.get("PatientOrientation")  # highdicom insists on a guess
    capture.Laterality = ""
    capture.ConversionType = "WSD"
    capture.ImageComments = "\r\n".join([RESEARCH_ONLY, *describe(answer)])
    source = Dataset()
    source.ReferencedSOPClassUID = film.SOPClassUID
    source.ReferencedSOPInstanceUID = film.SOPInstanceUID
    if answer.frame is not None:
        source.ReferencedFrameNumber = answer.frame + 1
    capture.SourceImageSequence = [source]
    return capture
