// Writes the compressed GraphiQL bundle and the licenses of its packages to ../static.
import { build } from "esbuild";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { brotliCompressSync } from "node:zlib";

const { outputFiles, metafile } = await build({
  entryPoints: { graphiql: "main.js" },
  outdir: "../static",
  bundle: true,
  minify: true,
  format: "esm",
  legalComments: "none",
  define: { "process.env.NODE_ENV": '"production"' },
  metafile: true,
  write: false,
});
for (const { path, text } of outputFiles) {
  // Embedded fonts are 90% of the stylesheet, so system fonts are used instead.
  const content = path.endsWith(".css") ? text.replace(/@font-face\{[^}]*\}/g, "") : text;
  writeFileSync(`../static/${basename(path)}.br`, brotliCompressSync(content));
}

const packageDirectories = new Set(Object.keys(metafile.inputs).flatMap((input) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0] ?? []));
const packagesByLicense = new Map();
for (const directory of [...packageDirectories].sort()) {
  const { name, version, license } = JSON.parse(readFileSync(`${directory}/package.json`));
  const file = readdirSync(directory).find((file) => /^licen[cs]e/i.test(file));
  const licenseText = file ? readFileSync(`${directory}/${file}`, "utf8").trim() : `${license} licence`;
  packagesByLicense.set(licenseText, [...(packagesByLicense.get(licenseText) ?? []), `${name} ${version}`]);
}
writeFileSync("../static/graphiql-licenses.txt", [...packagesByLicense].map(([licenseText, names]) => `${names.join("\n")}\n\n${licenseText}\n`).join("\n-----\n\n"));
