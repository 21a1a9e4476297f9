// Loads Pyodide or Monty, and prints how many milliseconds that took. Then it runs each line of its input,
// which is code as a JSON string, and prints how long that took, or null if it failed.
import { createInterface } from "node:readline";

const loaders = {
  async pyodide() {
    const python = await (await import("pyodide")).loadPyodide({ stdout() {} });
    return (code) => python.runPython(code, { globals: python.toPy({}) });
  },
  async monty() {
    const { Monty } = await import("@pydantic/monty");
    return (code) => new Monty(code).run({ printCallback() {}, limits: { maxMemory: 2 ** 29, maxDurationSecs: 10 } });
  },
};

let began = performance.now();
const run = await loaders[process.argv[2]]();
console.log(performance.now() - began);
for await (const line of createInterface({ input: process.stdin })) {
  const code = JSON.parse(line);
  began = performance.now();
  try {
    run(code);
    console.log(performance.now() - began);
  } catch {
    console.log(null);
  }
}
