// The report's timeline, and the cloud viewer that follows it.
const byId = (id) => document.getElementById(id);
const timeline = byId("timeline"), viewer = byId("cloud"), actionColours = new Map(data.actionColours);
const pointColours = data.pointColours.map((hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16)));
const MARGIN = 80, ROW = 28, WIDTH = 1200;
let recording, clouds, time, span, camera, playing = null;

function unpack([seconds, step, text]) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return { seconds, step, values: new Int16Array(bytes.buffer) };
}

function openRecording(index) {
  recording = data.recordings[index];
  clouds = recording.clouds.map(unpack);
  span = { start: 0, length: recording.seconds };
  timeline.width = WIDTH;
  timeline.height = ROW * (recording.tracks.length + 1);
  camera = frameOn(clouds[clouds.length >> 1]);
  seek(recording.seconds / 2);
}

// A little beside a camera, so that depth shows, or well above a LiDAR.
function frameOn(cloud) {
  const points = [];
  for (let at = 0; cloud && at < cloud.values.length; at += 4) {
    points.push([0, 1, 2].map((axis) => cloud.values[at + axis] * cloud.step));
  }
  const rank = (values, share) => values.sort((a, b) => a - b)[Math.floor(share * values.length)] ?? 1;
  const centre = [0, 1, 2].map((axis) => rank(points.map((point) => point[axis]), 0.5));
  const around = points.filter((point) => point[2] < 0).length > 0.2 * points.length;
  const size = rank(points.map((point) => Math.hypot(...point.map((value, axis) => value - centre[axis]))), 0.8);
  const distance = around ? 2.5 * size : Math.hypot(...centre);
  if (around) return { centre, distance, yaw: 0, pitch: 0.8, zoom: 330 * distance / size };
  const halfHeight = rank(points.map((point) => Math.abs(point[1] / point[2] - centre[1] / centre[2])), 0.97);
  return { centre, distance, yaw: 0.15, pitch: 0.05, zoom: 215 / Math.max(halfHeight, 0.05) };
}

function seek(seconds) {
  time = Math.min(Math.max(seconds, 0), recording.seconds);
  const said = recording.tracks.map(([title, runs]) => {
    const run = runs.find(([, start, end]) => start <= time && time < end);
    return `${title}: ${run ? run[0] : "none"}`;
  });
  byId("now").textContent = [`${time.toFixed(2)} s`, ...said].join(" · ");
  drawTimeline();
  drawCloud();
}

const toX = (seconds) => MARGIN + (seconds - span.start) / span.length * (WIDTH - MARGIN);
const toSeconds = (event) => span.start + (event.offsetX * WIDTH / timeline.clientWidth - MARGIN) / (WIDTH - MARGIN) * span.length;

function drawTimeline() {
  const pen = timeline.getContext("2d"), bottom = ROW * recording.tracks.length;
  const box = (colour, ...place) => { pen.fillStyle = colour; pen.fillRect(...place); };
  const text = (words, x, y) => { pen.fillStyle = "#1c1e22"; pen.fillText(words, x, y + 18); };
  box("#fff", 0, 0, WIDTH, timeline.height);
  pen.font = "13px system-ui, sans-serif";
  recording.tracks.forEach(([title, runs], row) => {
    text(title, 0, row * ROW);
    box("#e9ebee", MARGIN, row * ROW, WIDTH, ROW - 3);
    for (const [label, start, end] of runs) {
      const left = Math.max(toX(start), MARGIN), width = Math.min(toX(end), WIDTH) - left;
      if (width <= 0) continue;
      box(actionColours.get(label) ?? "#e9ebee", left, row * ROW, Math.max(width, 0.5), ROW - 3);
      // A line at each start keeps two of one action apart. It thins with the run, so as not to hide the colours.
      if (toX(start) >= MARGIN) box("#1c1e22", Math.round(left), row * ROW, Math.min(1, width / 6), ROW - 3);
      if (pen.measureText(label).width < width - 6) text(label, left + 3, row * ROW);
    }
  });
  const decade = 10 ** Math.floor(Math.log10(span.length / 6)), step = decade * (span.length / decade > 20 ? 5 : 1);
  for (let tick = Math.ceil(span.start / step); tick * step < span.start + span.length; tick++) {
    box("#9aa0a6", toX(tick * step), bottom, 1, ROW - 6);
    text(`${+(tick * step).toFixed(3)} s`, toX(tick * step) + 3, bottom);
  }
  if (toX(time) >= MARGIN) box("#000", toX(time) - 1, 0, 2, timeline.height);
}

function drawCloud() {
  const { width, height } = viewer, pen = viewer.getContext("2d"), showMoving = byId("moving").checked;
  pen.fillStyle = "#181a1f";
  pen.fillRect(0, 0, width, height);
  if (!clouds.length) return;
  const cloud = clouds.reduce((best, next) => Math.abs(next.seconds - time) < Math.abs(best.seconds - time) ? next : best);
  const picture = pen.getImageData(0, 0, width, height), nearest = new Float32Array(width * height).fill(Infinity);
  const [cy, sy, cp, sp] = [camera.yaw, camera.pitch].flatMap((angle) => [Math.cos(angle), Math.sin(angle)]);
  for (let at = 0; at < cloud.values.length; at += 4) {
    const [x, y, z] = camera.centre.map((middle, axis) => cloud.values[at + axis] * cloud.step - middle);
    const away = z * cy - x * sy, depth = camera.distance + y * sp + away * cp, code = cloud.values[at + 3];
    const u = Math.round(width / 2 + camera.zoom * (x * cy + z * sy) / depth);
    const v = Math.round(height / 2 + camera.zoom * (y * cp - away * sp) / depth);
    if (depth < 0.05 * camera.distance || u < 0 || v < 0 || u > width - 3 || v > height - 3) continue;
    const shade = Math.min(1, Math.max(0.45, 1.45 - 0.5 * depth / camera.distance));
    const colour = (showMoving && code & 1 ? [255, 255, 255] : pointColours[code >> 1]).map((part) => part * shade);
    for (let dot = 0; dot < 9; dot++) {
      const pixel = (v + dot % 3) * width + u + Math.floor(dot / 3);
      if (depth >= nearest[pixel]) continue;
      nearest[pixel] = depth;
      picture.data.set(colour, 4 * pixel);
    }
  }
  pen.putImageData(picture, 0, 0);
  pen.fillStyle = "#c8ccd2";
  pen.font = "13px system-ui, sans-serif";
  pen.fillText(`Cloud at ${cloud.seconds.toFixed(2)} s`, 10, 20);
}

function show(start, length) {
  span.length = Math.min(Math.max(length, 0.2), recording.seconds);
  span.start = Math.min(Math.max(start, 0), recording.seconds - span.length);
  drawTimeline();
}

function steer(canvas, drag, zoom, click = () => {}) {
  let travelled = 0;
  canvas.onpointerdown = (event) => { travelled = 0; canvas.setPointerCapture(event.pointerId); };
  canvas.onpointermove = (event) => {
    if (!event.buttons) return;
    travelled += Math.abs(event.movementX) + Math.abs(event.movementY);
    drag(event);
  };
  canvas.onclick = (event) => { if (travelled < 4) click(event); };
  canvas.onwheel = (event) => { event.preventDefault(); zoom(event.deltaY > 0 ? 1.3 : 1 / 1.3, event); };
}

steer(
  timeline,
  (event) => show(span.start - event.movementX / timeline.clientWidth * span.length, span.length),
  (factor, event) => show(toSeconds(event) - (toSeconds(event) - span.start) * factor, span.length * factor),
  (event) => seek(toSeconds(event)),
);
steer(
  viewer,
  (event) => { camera.yaw -= event.movementX / 200; camera.pitch += event.movementY / 200; drawCloud(); },
  (factor) => { camera.zoom /= factor; drawCloud(); },
);
timeline.onkeydown = (event) => seek(time + ({ ArrowLeft: -1, ArrowRight: 1 }[event.key] ?? 0) * span.length / 100);
byId("recording").onchange = (event) => openRecording(event.target.selectedIndex);
byId("moving").onchange = drawCloud;
byId("play").onclick = (event) => {
  playing = playing ? clearInterval(playing) : setInterval(() => seek((time + 0.07) % recording.seconds), 70);
  event.target.textContent = playing ? "Pause" : "Play";
};
openRecording(0);
