// What a file is, by its content. The server's readers then check that it is valid.

/** @typedef {"results" | "labels" | "recipe" | "saved" | "model"} Usable `labels` are one image's results. */
/** @typedef {Usable | keyof typeof UNUSABLE} FileType */

const HEAD_BYTES = 1 << 18;
const CHUNK_BYTES = 1 << 23;
const OPENS = "To open a dataset, run: anchorscope PATH";
const TAKES =
  "This page takes an ONNX model, a model’s predictions, a recipe, a framework’s config, or saved views and flags.";

/** What each other type of file is, and what to do instead. */
const UNUSABLE = {
  empty: "is empty. Export or download it again.",
  image: `is an image. Images are shown as part of their dataset. ${OPENS}`,
  annotations: `holds a dataset’s annotations, with no scores, so it is ground truth and not predictions. ${OPENS}`,
  dataset: `is a dataset, or a part of one. ${OPENS}`,
  weights:
    "holds a model’s weights or other Python objects. It is never loaded, since a pickle can run any code. Export it to ONNX, and drop that file. For Ultralytics: yolo export model=best.pt format=onnx. For YOLOX: python tools/export_onnx.py -f EXP.py -c best_ckpt.pth. For transformers: optimum-cli export onnx --model FOLDER OUT. For RF-DETR: model.export()",
  utf16: "is UTF-16 text. Save it as UTF-8.",
  table: `is a table. ${TAKES}`,
  json: `is JSON, but it holds no predictions with scores. ${TAKES}`,
  text: `is text of a kind that Anchorscope does not know. ${TAKES}`,
  binary: `is a binary file of a kind that Anchorscope does not know. ${TAKES}`,
};

/** @type {[string, FileType][]} The first bytes of binary files, as patterns over hex digits. */
const SIGNATURES = [
  ["1f8b|425a68|fd377a585a|.{514}7573746172", "results"], // gzip, bzip2, xz and tar
  ["ffd8ff|89504e47|47494638|424d.{8}0000|49492a00|4d4d002a|52494646.{8}57454250", "image"],
  ["08..(12|1a|22|28|32|3a)", "model"], // ONNX: its version, and then a field of its header
  ["800[2-5]|89484446|.{8}000000007b22", "weights"], // pickle, HDF5 and safetensors
  ["50415231|0000080[1-4]", "dataset"], // Parquet and IDX
  ["fffe|feff", "utf16"],
];
/** @type {[RegExp, FileType][]} By the names in a zip. */
const ZIP_NAMES = [
  [/data\.pkl/, "weights"],
  [/\[Content_Types]\.xml/, "binary"],
  [/\.npy|data\.ya?ml|images\/|Annotations\/|_annotations/i, "dataset"],
  [/\.(txt|json)/i, "results"],
  [/\.(jpe?g|png)/i, "dataset"],
];
/** @type {[RegExp, FileType][]} Of text that is not JSON. */
const TEXTS = [
  [/^\s*(<\?xml[^>]*>\s*)?<annotations?[\s>]/, "annotations"],
  [/^\s*</, "text"],
  [/^\s*\d[\d.]*([ \t]+[-\d.][-+\d.e]*){4}/, "labels"],
  [/(?<![^\n])(anchors|backbone):/, "recipe"],
  [/(?<![^\n])names:/, "dataset"],
  [/^[ \t]*(\[[\w.]+]|[\w.]+[ \t]*=)|^[\w.]+:(\s|$)/m, "recipe"],
  [/^[^\n]*[,;\t][^\n]*\n[^\n]*[,;\t]/, "table"],
];

/**
 * @param {File} file
 * @returns {Promise<FileType>}
 */
export async function typeOf(file) {
  const bytes = new Uint8Array(await file.slice(0, HEAD_BYTES).arrayBuffer());
  const hex = [...bytes.slice(0, 262)].map((byte) => byte.toString(16).padStart(2, "0")).join("");
  const signed = SIGNATURES.find(([pattern]) => new RegExp(`^(${pattern})`).test(hex));
  if (signed) return signed[1];
  if (hex.startsWith("504b")) {
    const directory = await file.slice(-HEAD_BYTES).text();
    return ZIP_NAMES.find(([names]) => names.test(directory))?.[1] ?? "binary";
  }
  if (bytes.length && /\.onnx$/i.test(file.name)) return "model"; // the server says how it is damaged
  if (bytes.includes(0)) return "binary";
  const text = new TextDecoder().decode(bytes).trim();
  if (!text) return "empty";
  if (/^\[\s*([{\]]|$)/.test(text)) return "results";
  if (text.startsWith("{")) return typeOfJson(file, text);
  return TEXTS.find(([pattern]) => pattern.test(text))?.[1] ?? "text";
}

/**
 * @param {File} file It starts with an object.
 * @param {string} head
 * @returns {Promise<FileType>}
 */
async function typeOfJson(file, head) {
  if (/"anchorscope"\s*:\s*\d/.test(head)) return "saved";
  // Results may come after a long list of images.
  for (let start = 0; start < file.size; start += CHUNK_BYTES) {
    const chunk = await file.slice(start, start + CHUNK_BYTES + 16).text();
    if (/"(score|confidence)"/.test(chunk)) return "results";
  }
  if (/"(images|annotations|categories|shapes)"\s*:/.test(head)) return "annotations";
  return /"(MODEL|model|anchors)"\s*:\s*[{[]/.test(head) ? "recipe" : "json";
}

/**
 * Why a file of this type cannot be used, or null if it can.
 * @param {File} file
 * @param {FileType} type
 */
export function refusalOf(file, type) {
  return type in UNUSABLE ? `${file.name} ${UNUSABLE[/** @type {"text"} */ (type)]}` : null;
}
