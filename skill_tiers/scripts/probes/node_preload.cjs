// Preloaded by every Node.js that a test starts, through NODE_OPTIONS. It logs the modules that
// are loaded. execution_log.py describes the format.
const { appendFileSync } = require("node:fs");
const { registerHooks } = require("node:module");
const { fileURLToPath } = require("node:url");

const logPath = process.env.SKILL_TIERS_EXECUTION_LOG;
const isSyntaxCheck = process.execArgv.some((flag) => flag === "--check" || flag === "-c");

function writeRecord(path) {
  try {
    if (!path.includes("node_modules")) appendFileSync(logPath, `+\x1f\x1f${path}\x1f\n`);
  } catch {
    // An exception here would abort the import under test.
  }
}

if (logPath && !isSyntaxCheck) {
  // Before Node.js 22.15 there are no hooks, and only CommonJS modules can be listed.
  process.on("exit", () => Object.keys(require.cache).forEach(writeRecord));
  registerHooks?.({
    load(url, context, loadNext) {
      if (url.startsWith("file:")) writeRecord(fileURLToPath(url));
      return loadNext(url, context);
    },
  });
}
