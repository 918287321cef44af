// Runs in a page whose iframes contain the reports under test, and prints one line per defect.
"use strict";

const viewportWidths = { wide: 1280, narrow: 360, printed: 688 }; // printed: A4 minus margins

const hasOverlap = (a, b) =>
  Math.min(a.right, b.right) - Math.max(a.left, b.left) > 0.5 &&
  Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 0.5;

const isInside = (a, b) =>
  a.left > b.left - 1 && a.right < b.right + 1 && a.top > b.top - 1 && a.bottom < b.bottom + 1;

// Excludes the leading above and below the glyphs.
function getGlyphBounds(text) {
  const { left, right, top, bottom, height } = text.getBoundingClientRect();
  const leading = text.hasAttribute("transform") ? 0 : 0.12 * height;
  return { left, right, top: top + leading, bottom: bottom - leading };
}

function getSegmentBounds(line) {
  const toPage = line.getScreenCTM();
  const points = [...line.points].map((point) => point.matrixTransform(toPage));
  return points.slice(1).map((to, i) => ({
    left: Math.min(points[i].x, to.x) - 0.5,
    right: Math.max(points[i].x, to.x) + 0.5,
    top: Math.min(points[i].y, to.y) - 0.5,
    bottom: Math.max(points[i].y, to.y) + 0.5,
  }));
}

function* findFigureDefects(svg, allowTruncation) {
  const labels = [...svg.querySelectorAll("text")].map((t) => [t.textContent, getGlyphBounds(t)]);
  const boxes = [...svg.querySelectorAll("rect[rx]")].map((box) => box.getBoundingClientRect());
  const wires = boxes.length ? [...svg.querySelectorAll("polyline")].flatMap(getSegmentBounds) : [];
  for (const [i, [text, bounds]] of labels.entries()) {
    if (!isInside(bounds, svg.getBoundingClientRect()) || (text.endsWith("…") && !allowTruncation)) {
      yield `clipped label: ${text}`;
    }
    if (boxes.some((box) => hasOverlap(bounds, box) && !isInside(bounds, box))) {
      yield `label across a box's edge: ${text}`;
    }
    if (wires.some((wire) => hasOverlap(bounds, wire))) yield `label across a wire: ${text}`;
    for (const [other, otherBounds] of labels.slice(i + 1)) {
      if (hasOverlap(bounds, otherBounds)) yield `overlapping labels: ${text} / ${other}`;
    }
  }
}

function* findLayoutDefects(page, allowTruncation) {
  const root = page.documentElement;
  if (root.scrollWidth > root.clientWidth) yield `wider than its window: ${root.scrollWidth}`;
  for (const element of page.querySelectorAll("h1, h2, h3, p, th, td")) {
    if (element.scrollWidth > element.clientWidth + 1) yield `clipped text: ${element.textContent}`;
  }
  for (const svg of page.querySelectorAll("svg")) yield* findFigureDefects(svg, allowTruncation);
}

function* findContentDefects(frame) {
  const page = frame.contentDocument;
  if (!page.querySelector("h1") || !page.querySelector("table")) yield "no report";
  for (const url of frame.contentWindow.blocked) yield `external request: ${url}`;
  for (const link of page.querySelectorAll("a")) {
    const target = link.getAttribute("href");
    if (target.startsWith("data:image/svg+xml,")) {
      const text = decodeURIComponent(target.slice(target.indexOf(",") + 1));
      const saved = new DOMParser().parseFromString(text, "image/svg+xml");
      if (saved.querySelector("parsererror")) yield `broken figure: ${link.download}`;
    } else if (!target.startsWith("#") || !page.getElementById(target.slice(1))) {
      yield `external link: ${target}`;
    }
  }
}

// An iframe cannot be printed, so swap its print and screen media rules.
function enablePrintRules(page) {
  for (const { media } of [...page.styleSheets].flatMap((sheet) => [...sheet.cssRules])) {
    if (media) media.mediaText = media.mediaText === "print" ? "all" : "print";
  }
}

function checkPages() {
  const lines = [];
  for (const frame of document.querySelectorAll("iframe")) {
    const name = frame.getAttribute("src");
    for (const defect of findContentDefects(frame)) lines.push(`${name}: ${defect}`);
    for (const [view, width] of Object.entries(viewportWidths)) {
      frame.width = width;
      if (view === "printed") enablePrintRules(frame.contentDocument);
      for (const defect of findLayoutDefects(frame.contentDocument, name.startsWith("special"))) {
        lines.push(`${name}: ${view}: ${defect}`);
      }
    }
    lines.push(`checked ${name}`);
  }
  document.body.textContent = `\n${lines.join("\n")}\n`;
}

// Policy violations are reported asynchronously, after the load event.
addEventListener("load", () => setTimeout(checkPages, 100));
