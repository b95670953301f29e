"use strict";
// Unpacks the payload, and answers questions about it. A "row" is a test, in the order of p-values.

const ARRAYS = { uint8: Uint8Array, uint16: Uint16Array, uint32: Uint32Array, float32: Float32Array };
const SIMILAR = 0.25; // the least share of two sets' genes, taken together, that both must have

async function unpack(base64) {
  const text = atob(base64);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  const buffer = await new Response(stream).arrayBuffer();
  const length = new DataView(buffer).getUint32(0, true);
  const header = new TextDecoder().decode(new Uint8Array(buffer, 4, length));
  return JSON.parse(header, (_, note) =>
    typeof note?.array === "string" ? new ARRAYS[note.array](buffer, 4 + length + note.start, note.length) : note);
}

function rowsWhere(data, holds) {
  const rows = [];
  for (let row = 0; row < data.feature.length; row++) if (holds(row)) rows.push(row);
  return rows;
}

function numberText(value) {
  if (value === null || Number.isNaN(value)) return "";
  const size = Math.abs(value);
  if (size === Infinity) return value > 0 ? "∞" : "−∞";
  const plain = Number.isInteger(value) || size >= 100;
  const text = plain ? Math.round(value).toLocaleString("en") : size < 1e-3 ? value.toExponential(1) : value.toPrecision(3);
  return text.replaceAll("-", "−");
}

function cellText(data, name, row) {
  const column = data.columns[name];
  if (!column) return "";
  const value = column.values[row];
  if (column.levels) return column.levels[value];
  if (Number.isNaN(value)) return "";
  if (name === "coverage") return value < 0.005 ? "<1%" : `${Math.round(100 * value)}%`;
  if (!column.log) return numberText(value);
  return value <= -300 ? "<1e−300" : value < -3 ? numberText(10 ** value) : (10 ** value).toPrecision(2);
}

// The genes of a set that a cell type has, by their numbers.
function genesOf({ members }, feature, cellType) {
  const offset = cellType * members.names.length;
  const genes = members.genes.subarray(members.starts[feature], members.starts[feature + 1]);
  return genes.filter((gene) => members.inCellType[offset + gene]);
}

function similarRows(data, row) {
  const cellType = data.cellType[row];
  const own = genesOf(data, data.feature[row], cellType);
  const isOwn = new Uint8Array(data.members.names.length);
  for (const gene of own) isOwn[gene] = 1;
  const beside = (other) => other !== row && data.cellType[other] === cellType && data.contrast[other] === data.contrast[row];
  return rowsWhere(data, beside)
    .map((other) => {
      const genes = genesOf(data, data.feature[other], cellType);
      const shared = genes.reduce((sum, gene) => sum + isOwn[gene], 0);
      return { row: other, shared, size: genes.length, likeness: shared / (own.length + genes.length - shared) };
    })
    .filter(({ likeness }) => likeness >= SIMILAR)
    .sort((a, b) => b.likeness - a.likeness);
}

// A test for rows whose name holds all the words, or whose set has the gene of that name.
function searchFor(data, query) {
  const wanted = query.trim().toLowerCase();
  const words = wanted.split(/\s+/);
  data.searched ??= data.names.map((name, i) => `${name} ${data.titles[i]}`.toLowerCase());
  const byName = data.searched.map((text) => words.every((word) => text.includes(word)));
  const { members } = data;
  const gene = members ? members.names.findIndex((name) => name.toLowerCase() === wanted) : -1;
  if (gene < 0) return (row) => byName[data.feature[row]];
  const byGene = data.names.map((_, i) => members.genes.subarray(members.starts[i], members.starts[i + 1]).includes(gene));
  return (row) => byName[data.feature[row]] ||
    (byGene[data.feature[row]] && members.inCellType[data.cellType[row] * members.names.length + gene]);
}

// Each sample's value, or NaN; null if the report holds none for this row.
function valuesOf({ values, samples }, row) {
  const at = values.row[row];
  if (2 * at >= values.ends.length) return null;
  const [low, high] = values.ends.subarray(2 * at, 2 * at + 2);
  const levels = values.levels.subarray(at * samples.length, (at + 1) * samples.length);
  return Array.from(levels, (level) => (level > values.top ? NaN : low + ((high - low) * level) / values.top));
}
