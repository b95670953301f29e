// The details of one test.

const N_SIMILAR = 10;
const HEADS = {
  p_value: "p", adjusted_p_value: "Adjusted p", n_genes: "Genes", ci_low: "Interval, from", ci_high: "Interval, to",
  n_plus: "Samples, added group", n_minus: "Samples, subtracted group", mean_plus: "Mean, added group",
  mean_minus: "Mean, subtracted group", others_response: "Others' response", n_replicates: "Replicates",
  t: "t", f: "F", df: "df", fdr: "FDR",
};
const headOf = (name) => HEADS[name] ?? capital(name.replaceAll("_", " "));

function verdict(data, row) {
  const [signed, { higher }, cell] = [data.signed[row], data.contrasts[data.contrast[row]], (name) => cellText(data, name, row)];
  if (!data.columns.adjusted_p_value) return "This method gives no p-value.";
  const way = Number.isNaN(signed) ? "" : signed > 0 ? "higher" : "lower";
  const found = data.significant[row] ? `Significant${way && `: ${way} ${higher ?? ""}`}`.trim() : "Not significant";
  const interval = cell("ci_low") && ` (95% interval ${cell("ci_low")} to ${cell("ci_high")})`;
  const effect = Number.isNaN(signed) ? "" : ` ${data.effect}: ${numberText(signed)}${interval}.`;
  return `${found} (adjusted p ${cell("adjusted_p_value")}).${effect}`;
}

function valuesPart(data, row) {
  const contrast = data.contrasts[data.contrast[row]];
  const values = valuesOf(data, row);
  const notes = [
    contrast.groups ? "Points are samples, and bars are means." : "Points are samples.",
    contrast.pairs && `Lines join the samples of one ${contrast.pairedBy}.`,
    data.values.thinned.includes(data.cellTypes[data.cellType[row]]) && "The scores are those at a common depth.",
  ];
  return html("div", { id: "detail-plot" }, html("h3", {}, "In each sample"), values
    ? [samplePlot(data, contrast, values), html("p", { class: "small" }, notes.filter(Boolean).join(" "))]
    : html("p", {}, "To keep its size down, the report holds the samples' values for the best tests only."));
}

function driversPart({ drivers }, row) {
  const genes = drivers.rows[row];
  let body = html("p", { class: "small" }, genes ? "None." : drivers.absent);
  if (genes?.length && drivers.unit) {
    const rows = genes.map(([gene, ...numbers]) => ({ values: [gene, ...numbers.map(numberText)] }));
    const note = "These genes do most to move the score. They are not tested one by one.";
    body = [smallTable(["Gene", drivers.unit, "Part of the effect"], rows), html("p", { class: "small" }, note)];
  } else if (genes?.length) body = html("p", {}, genes.join(", "));
  return html("div", { id: "detail-drivers" }, html("h3", {}, drivers.title), body);
}

function cellTypesPart(data, row) {
  const rows = rowsWhere(data, (other) => data.feature[other] === data.feature[row] && data.contrast[other] === data.contrast[row]);
  const extra = ["response", "others_response"].filter((name) => data.columns[name]);
  const body = rows.sort((a, b) => data.cellType[a] - data.cellType[b]).map((other) => ({
    attributes: { "data-row": other, class: other === row ? "chosen" : null },
    values: [link(other, data.cellTypes[data.cellType[other]]), ...extra.map((name) => cellText(data, name, other)),
      numberText(data.signed[other]), adjustedText(data, other)],
  }));
  return html("div", {}, html("h3", {}, "In each cell type"), smallTable(["Cell type", ...extra.map(headOf), "Effect", "Adjusted p"], body));
}

function adjustedText(data, row) {
  return html("span", { class: data.significant[row] ? "significant" : null }, cellText(data, "adjusted_p_value", row));
}

function similarPart(data, row) {
  const similar = similarRows(data, row);
  const body = similar.slice(0, N_SIMILAR).map((other) => ({
    attributes: { "data-row": other.row },
    values: [link(other.row, data.titles[data.feature[other.row]]), `${other.shared} of ${other.size}`, adjustedText(data, other.row)],
  }));
  return html("div", { id: "detail-similar" }, html("h3", {}, "Similar sets"),
    body.length ? smallTable(["Gene set", "Shared genes", "Adjusted p"], body) : html("p", { class: "small" }, "No other set shares a large part of its genes."),
    similar.length > N_SIMILAR && html("p", { class: "small" }, `And ${similar.length - N_SIMILAR} more.`));
}

function showDetail(data, row) {
  if (row >= data.feature.length) return;
  const [feature, cellType] = [data.feature[row], data.cellType[row]];
  const place = [data.cellTypes[cellType], data.contrasts[data.contrast[row]].title, data.names[feature] !== data.titles[feature] && data.names[feature]];
  const genes = data.members && Array.from(genesOf(data, feature, cellType), (gene) => data.members.names[gene]);
  const coverage = cellText(data, "coverage", row);
  const numbers = Object.keys(data.columns).filter((name) => cellText(data, name, row))
    .flatMap((name) => [html("dt", { title: data.columns[name].meaning }, headOf(name)), html("dd", {}, cellText(data, name, row))]);
  byId("detail-body").replaceChildren(html("div", {},
    html("h2", { id: "detail-title" }, data.titles[feature]),
    html("p", { class: "small" }, place.filter(Boolean).join(" · ")),
    html("p", {}, verdict(data, row)),
    genes && html("p", { id: "detail-coverage" }, `This rests on ${counted(genes.length, "gene")}${coverage && `, ${coverage} of the set`}.`),
    html("div", { class: "halves" },
      data.values && valuesPart(data, row), data.drivers.rows && driversPart(data, row),
      data.cellTypes.length > 1 && cellTypesPart(data, row), genes && similarPart(data, row)),
    genes && html("details", {}, html("summary", {}, "The genes that were analysed"), html("p", {}, genes.join(", "))),
    html("details", {}, html("summary", {}, "All numbers"), html("dl", {}, numbers))));
  if (!byId("detail").open) byId("detail").showModal();
  byId("detail").scrollTop = 0;
}
