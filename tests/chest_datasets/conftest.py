import pytest

from helpers import dicom, encoded, film, write


@pytest.fixture
def rsna(tmp_path_factory):
    """Makes the challenge's layout: normal, opacity and other films in turn, at 128 px."""

    def make(suffix="jpg", count=30, box="256,512,256,128"):
        root = tmp_path_factory.mktemp("made") / "rsna"
        labels, classes = ["patientId,x,y,width,height,Target"], ["patientId,class"]
        for i in range(count + 3):  # the last three were not downloaded
            kind = ["Normal", "Lung Opacity", "No Lung Opacity / Not Normal"][i % 3]
            rows = [f"{box},1", "0,0,100,100,1"] if i % 3 == 1 else [",,,,0"]
            labels += [f"id-{i},{row}" for row in rows]
            classes += [f"id-{i},{kind}"] * len(rows)
            if i < count:
                pixels = film(patient=2000 + i)
                image = (
                    dicom(pixels)
                    if suffix == "dcm"
                    else encoded(pixels, {"jpg": "JPEG"}.get(suffix, "PNG"))
                )
                write(root / "stage_2_train_images" / f"id-{i}.{suffix}", image)
        write(root / "stage_2_test_images" / "new.png", film())
        write(root / "stage_2_train_labels.csv", "\n".join(labels).encode())
        write(root / "stage_2_detailed_class_info.csv", "\n".join(classes).encode())
        return root

    return make
