"""An answer in words, for the report and for the caption under the picture."""

from keras_pneumonia.runtime.prediction import Answer

RESEARCH_ONLY = "Research output. Not a medical device. Not for diagnosis."


def describe(answer: Answer) -> list[str]:
    """The answer as short lines, the most important first.

    >>> describe(Answer("", "m/1", "uncertain", label="viral", positive=True, score=0.61))
    ['Uncertain: a person should look. Leans to: viral', 'Probability of disease: 0.61']
    """
    if answer.status in ("out_of_scope", "error"):
        opening = "Not answered" if answer.status == "out_of_scope" else "Could not be read"
        return [f"{opening}: {answer.reason}", "This does not mean that the film is normal."]
    opening = "Answer"
    if answer.status == "uncertain":
        opening = "Uncertain: a person should look. Leans to"
    lines = [f"{opening}: {answer.label}"]
    if answer.findings is not None:
        lines.append(f"Findings: {', '.join(answer.findings) or 'none'}")
    if answer.positive is not None:
        lines.append(f"Probability of disease: {answer.score:.2f}")
    elif answer.probabilities and answer.label:
        lines.append(f"Its probability: {answer.probabilities[answer.label]:.2f}")
    if answer.synthetic:
        lines.append("Trained on synthetic phantoms: this says nothing about real patients.")
    return lines
