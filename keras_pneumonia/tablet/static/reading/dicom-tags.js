// The DICOM tags that the reader uses, and their values.
import dicomParser from "../vendor/dicom-parser/dist/dicomParser.min.js";

export const TAGS = {
  TransferSyntaxUID: "x00020010", SpecificCharacterSet: "x00080005", StudyDate: "x00080020", SeriesDate: "x00080021",
  AcquisitionDate: "x00080022", ContentDate: "x00080023", Modality: "x00080060", PresentationIntentType: "x00080068",
  CodeMeaning: "x00080104", SeriesDescription: "x0008103e", PatientBirthDate: "x00100030", PatientAge: "x00101010",
  BodyPartExamined: "x00180015", ViewPosition: "x00185101", SamplesPerPixel: "x00280002",
  PhotometricInterpretation: "x00280004", PlanarConfiguration: "x00280006", NumberOfFrames: "x00280008",
  Rows: "x00280010", Columns: "x00280011", BitsAllocated: "x00280100", BitsStored: "x00280101",
  PixelRepresentation: "x00280103", PixelPaddingValue: "x00280120", PixelPaddingRangeLimit: "x00280121",
  FloatPixelPaddingValue: "x00280122", FloatPixelPaddingRangeLimit: "x00280124", WindowCenter: "x00281050",
  WindowWidth: "x00281051", RescaleIntercept: "x00281052", RescaleSlope: "x00281053", VOILUTFunction: "x00281056",
  ModalityLUTSequence: "x00283000", LUTDescriptor: "x00283002", LUTData: "x00283006", VOILUTSequence: "x00283010",
  ViewCodeSequence: "x00540220", PresentationLUTShape: "x20500020", FloatPixelData: "x7fe00008", PixelData: "x7fe00010",
};

export const text = (dataset, keyword) => dataset?.string(TAGS[keyword]) ?? "";

export const code = (dataset, keyword) => text(dataset, keyword).toUpperCase();

export const short = (dataset, keyword) => dataset.uint16(TAGS[keyword]);

export const firstItem = (dataset, keyword) => dataset.elements[TAGS[keyword]]?.items?.[0]?.dataSet;

// A tag's first value. Devices leave tags empty, or write a decimal comma.
export function number(dataset, keyword) {
  const first = text(dataset, keyword).split("\\")[0].trim(), value = Number(first.replace(",", "."));
  return first && Number.isFinite(value) ? value : undefined;
}

// A copy of `length` of a tag's values from `start`, as a typed array of the given kind.
export function array(dataset, keyword, Kind, start = 0, length = undefined) {
  const element = dataset.elements[TAGS[keyword]], size = Kind.BYTES_PER_ELEMENT;
  length ??= Math.floor((element?.length ?? 0) / size);
  if (!length) return new Kind();
  const from = element.dataOffset + size * start, bytes = dataset.byteArray.slice(from, from + size * length);
  if (size * (start + length) > element.length || bytes.length < size * length) throw new Error(`${keyword} is cut short`);
  if (dataset.byteArrayParser === dicomParser.bigEndianByteArrayParser) {
    bytes.reverse();
    return new Kind(bytes.buffer).reverse();
  }
  return new Kind(bytes.buffer);
}
