// Sorts the table of labels by the column whose heading is clicked.
"use strict";

const headings = [...document.getElementById("headings").children];
const table = document.getElementById("labels");
const FIRST_COUNT_COLUMN = 4; // counts start descending and scores ascending, so the worst labels come first

function sortRows(column) {
  const { order } = headings[column].dataset;
  const isAscending = order ? order === "descending" : column < FIRST_COUNT_COLUMN;
  for (const heading of headings) delete heading.dataset.order;
  headings[column].dataset.order = isAscending ? "ascending" : "descending";

  const compare = column ? (a, b) => a - b : (a, b) => a.localeCompare(b);
  const rows = [...table.children].map((row) => ({ row, value: row.firstElementChild.children[column].dataset.value }));
  // Undefined figures come last in both directions.
  rows.sort((a, b) => !a.value - !b.value || (isAscending ? 1 : -1) * compare(a.value, b.value));
  for (const { row } of rows) table.append(row);
}

headings.forEach((heading, column) => (heading.onclick = () => sortRows(column)));
