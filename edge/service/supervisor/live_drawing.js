// Draws pictures and charts. Whatever comes from the daemon is set as text, never as markup.

const MARGIN = {left: 42, right: 18, top: 8, bottom: 34};

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function shape(tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

// Done beforehand, so that a picture appears at the same moment as its marks and figures.
export async function decode(picture) {
  picture.image = element("img", {src: "data:image/jpeg;base64," + picture.jpeg, alt: "The camera's picture"});
  await picture.image.decode();
}

export function drawPicture(box, picture) {
  const {image = element("img"), width = 1, height = 1, colour = ""} = picture ?? {};
  const {circles = [], boxes = [], polygons = [], labels = []} = picture ?? {};
  const marks = box.querySelector("svg");
  const fontSize = 14 * Math.max(width / box.clientWidth, height / box.clientHeight);
  const corners = boxes.length ? boxes : polygons.map(points => points[0]);
  box.querySelector("img").replaceWith(image);
  marks.setAttribute("viewBox", `-0.5 -0.5 ${width} ${height}`);
  marks.style.stroke = colour;
  marks.replaceChildren(
    ...circles.map(([cx, cy, diameter, accepted]) =>
      shape("circle", {cx, cy, r: diameter / 2 + width / 150, class: accepted ? "" : "rejected"})),
    ...polygons.map(points => shape("polygon", {points: points.join(" ")})),
    ...boxes.map(([x, y, right, bottom]) => shape("rect", {x, y, width: right - x, height: bottom - y})),
    ...labels.map((label, index) => {
      const [x, y] = corners[index];
      return shape("text", {x, y: Math.max(y - fontSize / 3, fontSize), "font-size": fontSize}, label);
    }));
}

function roundNumbers(low, high) {
  const numbers = [];
  for (let power = Math.floor(Math.log10(low)); power <= Math.log10(high); power++) {
    numbers.push(...[1, 2, 5].map(digit => Number(`${digit}e${power}`)));
  }
  return numbers.filter(number => number >= low && number <= high);
}

function linearTicks(low, high, steps) {
  const step = roundNumbers((high - low) / steps, high - low)[0], first = Math.floor(low / step);
  return Array.from({length: Math.ceil(high / step) - first + 1}, (_, n) => +((first + n) * step).toPrecision(9));
}

// `chart` is a LiveChart of edge/tasks/panel.py.
export function drawChart(svg, chart) {
  const {x, y, valid, is_histogram: isHistogram, x_range: [start, end]} = chart;
  const right = svg.clientWidth - MARGIN.right, bottom = svg.clientHeight - MARGIN.bottom;
  // The scale spans at least a fifth of the values, so that noise does not look like a change.
  const low = isHistogram || !y.length ? 0 : 0.9 * Math.min(...y);
  const yTicks = linearTicks(low, (isHistogram ? 1 : 1.1) * Math.max(0, ...y) || 1, 4);
  const xTicks = isHistogram ? roundNumbers(start, end) : linearTicks(end, start, 5);
  const scale = isHistogram ? Math.log : Number;
  const left = value => MARGIN.left + (right - MARGIN.left) * (scale(value) - scale(start)) / (scale(end) - scale(start));
  const top = value => bottom - (bottom - MARGIN.top) * (value - yTicks[0]) / (yTicks.at(-1) - yTicks[0]);
  svg.replaceChildren(
    ...xTicks.flatMap(tick => [
      shape("line", {x1: left(tick), x2: left(tick), y1: MARGIN.top, y2: bottom}),
      shape("text", {class: "x", x: left(tick), y: bottom + 14}, tick)]),
    ...yTicks.flatMap(tick => [
      shape("line", {x1: MARGIN.left, x2: right, y1: top(tick), y2: top(tick)}),
      shape("text", {class: "y", x: MARGIN.left - 5, y: top(tick) + 4}, tick)]),
    shape("text", {x: (MARGIN.left + right) / 2, y: bottom + 29}, chart.x_title),
    ...y.map((value, n) => {
      const doubt = {class: valid[n] ? "" : "doubtful"}, from = left(x[n]);
      return isHistogram
        ? shape("rect", {...doubt, x: from, width: 0.88 * (left(x[n + 1]) - from), y: top(value), height: bottom - top(value)})
        : shape("circle", {...doubt, cx: from, cy: top(value), r: 2});
    }));
}
