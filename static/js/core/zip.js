// Many small files as one zip, so that they go to the server in one request.

const CRC_TABLE = Uint32Array.from({ length: 256 }, (_, byte) => {
  let crc = byte;
  for (let bit = 0; bit < 8; bit++) crc = crc & 1 ? 0xedb88320 ^ (crc >>> 1) : crc >>> 1;
  return crc;
});
const VERSION = 20;
const UTF8_NAMES = 0x800;
const FIRST_DATE = 0x21; // 1 January 1980

/** @param {Uint8Array} bytes */
function crc32(bytes) {
  return ~bytes.reduce((crc, byte) => CRC_TABLE[(crc ^ byte) & 0xff] ^ (crc >>> 8), -1);
}

/** @type {(...values: number[]) => number[]} Little-endian, as are `int32`'s. */
const int16 = (...values) => values.flatMap((value) => [value & 0xff, (value >>> 8) & 0xff]);
/** @type {(...values: number[]) => number[]} */
const int32 = (...values) => values.flatMap((value) => int16(value, value >>> 16));

/**
 * An archive of the files, uncompressed, under their base names.
 * @param {File[]} files
 * @param {string} zipName
 */
export async function zipOf(files, zipName) {
  const [entries, directory] = /** @type {Uint8Array<ArrayBuffer>[][]} */ ([[], []]);
  let [offset, directorySize] = [0, 0];
  for (const file of files) {
    const name = new TextEncoder().encode(file.name);
    const content = new Uint8Array(await file.arrayBuffer());
    const shared = [
      ...int16(VERSION, UTF8_NAMES, 0, 0, FIRST_DATE),
      ...int32(crc32(content), content.length, content.length),
      ...int16(name.length, 0),
    ];
    const header = Uint8Array.from([...int32(0x04034b50), ...shared, ...name]);
    const place = [...int16(0, 0, 0), ...int32(0, offset)];
    const listed = [...int32(0x02014b50), ...int16(VERSION), ...shared, ...place, ...name];
    entries.push(header, content);
    directory.push(Uint8Array.from(listed));
    offset += header.length + content.length;
    directorySize += listed.length;
  }
  const count = Math.min(files.length, 0xffff); // Python goes by the directory's size
  const end = [0x06054b50, 0, count * 0x10001, directorySize, offset];
  return new File([...entries, ...directory, Uint8Array.from([...int32(...end), 0, 0])], zipName);
}
