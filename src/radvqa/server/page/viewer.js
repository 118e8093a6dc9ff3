import { byId, showPicture } from "./dom.js";

const [stage, frame, image, heat, controls, zoom] = ["stage", "frame", "image", "heat", "controls", "zoom"].map(byId);
const ARROWS = { ArrowLeft: [30, 0], ArrowRight: [-30, 0], ArrowUp: [0, 30], ArrowDown: [0, -30] };
let [x, y] = [0, 0];

function draw(dx = 0, dy = 0) {
  const within = (offset, length) => {
    const reach = (length * (zoom.value - 1)) / 2;
    return Math.max(-reach, Math.min(reach, offset));
  };
  [x, y] = [within(x + dx, frame.offsetWidth), within(y + dy, frame.offsetHeight)];
  frame.style.transform = `translate(${x}px, ${y}px) scale(${zoom.value})`;
  frame.classList.toggle("zoomed", zoom.value > 1);
  image.style.filter = `brightness(${byId("brightness").value}) contrast(${byId("contrast").value})`;
  heat.style.opacity = byId("opacity").value;
}

function zoomBy(step) {
  zoom.value = Number(zoom.value) + step;
  draw();
}

controls.addEventListener("input", () => draw());
controls.addEventListener("reset", () => setTimeout(draw));
frame.addEventListener("pointermove", (event) => event.buttons && draw(event.movementX, event.movementY));
frame.addEventListener("wheel", (event) => {
  event.preventDefault();
  zoomBy(event.deltaY < 0 ? 0.2 : -0.2);
});
stage.addEventListener("keydown", (event) => {
  if (event.target !== stage || event.ctrlKey || event.metaKey) return;
  if (event.key in ARROWS) draw(...ARROWS[event.key]);
  else if ("+=-".includes(event.key)) zoomBy(event.key === "-" ? -0.5 : 0.5);
  else return;
  event.preventDefault();
});

export async function showImage(blob, name) {
  heat.hidden = true;
  await showPicture(image, blob);
  frame.style.setProperty("--aspect", image.naturalWidth / image.naturalHeight);
  byId("file-name").textContent = name;
  byId("welcome").hidden = true;
  frame.hidden = controls.hidden = false;
  controls.reset();
}

export function showHeat(blob) {
  heat.hidden = !blob;
  if (blob) showPicture(heat, blob).catch(() => {}); // a newer map may replace it while it loads
}
