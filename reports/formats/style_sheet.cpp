#include "reports/formats/html.hpp"

namespace linkmeter {

std::string_view get_style_sheet() {
    return R"css(
:root { color-scheme: light; --ground: #fff; --ink: #1c2430; --faint: #566070; --rule: #dfe3e8;
  --panel: #f4f6f8; --link: #1d62b5; --good: #1c7336; --warning: #8f5400; --bad: #bd1626; }
@media screen and (prefers-color-scheme: dark) {
  :root { color-scheme: dark; --ground: #14171c; --ink: #e2e6ec; --faint: #a6afbc; --rule: #2e343d;
    --panel: #1d2229; --link: #7db4f7; --good: #62cc84; --warning: #f0b24f; --bad: #ff8585; }
  .drawing svg { filter: invert(.93) hue-rotate(180deg); mix-blend-mode: lighten; }
}
* { box-sizing: border-box; -webkit-print-color-adjust: exact; print-color-adjust: exact; }
html { font: 15px/1.45 -apple-system, "Segoe UI", Helvetica, Arial, sans-serif; -webkit-text-size-adjust: 100%; }
body { max-width: 1080px; margin: 0 auto; padding: 2rem 24px 4rem; background: var(--ground);
  color: var(--ink); overflow-wrap: anywhere; }
header p { margin: 0; color: var(--faint); font-size: .8rem; font-weight: 600;
  letter-spacing: .09em; text-transform: uppercase; }
h1 { margin: 0; font-size: 1.9rem; line-height: 1.25; }
h2, h3 { margin: 0; font-size: 1.08rem; break-after: avoid; }
main { display: flex; flex-wrap: wrap; column-gap: 2.5%; }
section { flex: 0 1 auto; min-width: 48.7%; max-width: 100%; margin-top: 1.7rem; }
section > :is(p, h2, h3, pre) { contain: inline-size; }
.broad, .chapter, .banner, nav { width: 100%; }
.chapter { margin: 2.8rem 0 -.6rem; padding-bottom: .3rem; border-bottom: 2px solid var(--ink);
  break-after: avoid; }
.chapter h2 { font-size: 1.4rem; }
p { max-width: 52rem; margin: .45rem 0 0; }
.subtitle { margin: 0; color: var(--faint); font-size: .9rem; break-after: avoid; }
.note { font-size: .9rem; }
a { color: var(--link); text-decoration: none; }
a:hover { text-decoration: underline; }
nav { display: flex; flex-wrap: wrap; gap: .2rem 1.1rem; margin-top: 1.3rem; font-size: .9rem; }
.faint { color: var(--faint); }
.strong { font-weight: 600; }
.good { color: var(--good); }
.warning { color: var(--warning); font-weight: 600; }
.bad { color: var(--bad); font-weight: 700; }
.banner { margin-top: 1.1rem; padding: .8rem 1.1rem .9rem; border-left: 6px solid;
  background: var(--panel); font-weight: 400; }
.banner h2 { font-size: 1.3rem; }
.banner p, .banner table { max-width: none; color: var(--ink); }
.banner .subtitle { margin-top: .15rem; font-size: 1.05rem; }
.banner .faint { color: var(--faint); }
/* A shadow shows that there is more to the right, until the end scrolls over it. */
.scroll { overflow-x: auto; background: linear-gradient(var(--ground) 0 0) right / 14px 100% local,
  linear-gradient(to left, #8887, #8880) right / 12px 100%; background-repeat: no-repeat; }
table { margin-top: .5rem; border-collapse: collapse; font-size: .9rem;
  font-variant-numeric: tabular-nums; overflow-wrap: normal; }
th, td { padding: .22rem .6rem; text-align: right; vertical-align: baseline; }
th { border-bottom: 1px solid var(--faint); color: var(--faint); font-size: .82rem;
  font-weight: 600; vertical-align: bottom; }
td { border-top: 1px solid var(--rule); white-space: nowrap; }
td[style] { background: rgb(47 126 216 / calc(.09 + .38 * var(--heat))); }
td.faint[style] { color: var(--ink); }
tr { break-inside: avoid; }
tr > :first-child { padding-left: 0; }
.left { text-align: left; }
td.left { white-space: pre; }
td.prose { min-width: 11rem; white-space: normal; overflow-wrap: anywhere; }
td.shared, td.share { vertical-align: middle; }
td.shared { padding-right: 0; }
td.share { width: 1px; padding-left: .4rem; font-size: .85em; }
.dense th, .dense td { padding-inline: .35rem; }
.dense td.shared { padding-right: 0; }
.dense td.share { padding-left: .2rem; }
.list tr:first-child td, .list .more td { border-top: 0; }
.list .more td { padding-top: 0; }
.figures { display: grid; grid-template-columns: 100%; gap: .5rem 4%; margin-top: .7rem; }
.broad .figures { grid-template-columns: 48% 48%; }
figure { margin: 0; min-width: 0; break-inside: avoid; }
svg { display: block; height: auto; color: var(--ink); }
.chart { max-width: 495px; }
.chart svg { width: 100%; }
.drawing { grid-column: 1 / -1; }
.drawing svg { min-width: calc(.6 * var(--width)); max-width: 100%; color: #1c2430; }
.save { display: block; width: fit-content; margin-left: auto; font-size: .75rem; }
pre { margin: .6rem 0 0; padding: .7rem .9rem; overflow-x: auto; background: var(--panel);
  font: .83rem/1.5 ui-monospace, Menlo, Consolas, "Liberation Mono", monospace; }
@media screen and (max-width: 760px) {
  body { padding: 1.2rem 14px 3rem; }
  h1 { font-size: 1.5rem; }
  table { font-size: .82rem; }
  th, td { padding-inline: .35rem; }
  section { width: 100%; }
  .broad .figures { grid-template-columns: 100%; }
}
@page { margin: 14mm; }
@media print {
  html { font-size: 12px; }
  body { max-width: none; padding: 0; }
  nav, .save { display: none; }
  main { display: block; }
  section { break-inside: avoid; }
  .broad { break-inside: auto; }
  .figures { grid-template-columns: 48% 48%; }
  table { break-inside: avoid; }
  th, td { padding: .1rem .45rem; }
  .dense { font-size: .75rem; }
  .scroll { overflow: visible; background: none; }
  .drawing svg { min-width: 0; }
  pre { white-space: pre-wrap; }
}
)css";
}

}  // namespace linkmeter
