const [speak, file, token, locked, status, player, words, partial] =
  ["speak", "file", "token", "locked", "status", "player", "words", "partial"]
    .map((id) => document.getElementById(id));
let stopListening = null;

function say(text, error = false) {
  status.textContent = text;
  status.className = error ? "error" : "";
}

function clear(recording) {
  words.replaceChildren();
  URL.revokeObjectURL(player.src);
  player.hidden = !recording;
  if (recording) player.src = URL.createObjectURL(recording);
  else player.pause();
}

function show(list) {
  const line = words.appendChild(document.createElement("p"));
  for (const { word, start, end, conf, confidence = conf } of list) {
    const button = line.appendChild(document.createElement("button"));
    button.className = confidence < 0.6 ? "word doubtful" : "word";
    button.title = `${start.toFixed(2)} to ${end.toFixed(2)} s, confidence ${confidence.toFixed(2)}`;
    button.appendChild(document.createElement("span")).textContent = word;
    button.appendChild(document.createElement("small")).textContent = start.toFixed(2);
    Object.assign(button.dataset, { start, end });
    button.onclick = () => {
      if (player.hidden) return;
      player.currentTime = start;
      player.play();
    };
  }
}

async function call(path, options = {}) {
  const headers = token.value ? { Authorization: `Bearer ${token.value}` } : {};
  const response = await fetch(path, { headers, ...options });
  if (response.status === 401) locked.hidden = false;
  const body = await response.json();
  if (!response.ok) throw new Error(body.error.message);
  return body;
}

async function upload(recording) {
  if (!recording || stopListening) return;
  const body = new FormData();
  body.set("file", recording);
  body.set("response_format", "verbose_json");
  body.set("timestamp_granularities[]", "word");
  clear(recording);
  say(`Recognising ${recording.name}…`);
  const result = await call("v1/audio/transcriptions", { method: "POST", body });
  show(result.words);
  say(`${recording.name}: ${result.words.length} words in ${result.duration.toFixed(1)} s`);
}

async function listen() {
  await call("v1/models"); // a WebSocket would not say that the token is wrong
  if (!navigator.mediaDevices) throw new Error("The microphone needs localhost or HTTPS.");
  // The recogniser adapts by itself, and does better on untouched sound.
  const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  const context = new AudioContext();
  await context.audioWorklet.addModule("capture.js");
  const microphone = await navigator.mediaDevices.getUserMedia({ audio });
  const mono = { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" };
  const capture = new AudioWorkletNode(context, "capture", mono);
  const address = new URL(`?token=${encodeURIComponent(token.value)}`, location.href);
  const socket = new WebSocket(address.href.replace(/^http/, "ws"));

  function release() {
    capture.port.onmessage = null;
    microphone.getTracks().forEach((track) => track.stop());
    if (context.state !== "closed") context.close();
  }

  socket.onopen = () => {
    socket.send(JSON.stringify({ config: { sample_rate: context.sampleRate } }));
    capture.port.onmessage = ({ data }) => socket.send(data);
    context.createMediaStreamSource(microphone).connect(capture);
    say("Listening…");
  };
  socket.onmessage = ({ data }) => {
    const reply = JSON.parse(data);
    if (reply.error) say(reply.error, true);
    if (reply.result) show(reply.result);
    partial.textContent = reply.partial ?? "";
  };
  socket.onclose = ({ code }) => {
    release();
    stopListening = null;
    speak.ariaPressed = "false";
    speak.textContent = "Speak";
    if (!status.className) say(code === 1000 ? "" : "The connection was lost.", code !== 1000);
  };
  stopListening = () => {
    release();
    if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ eof: 1 }));
    else socket.close();
  };
  clear(null);
  speak.ariaPressed = "true";
  speak.textContent = "Stop";
}

const report = (error) => say(error.message, true);

speak.onclick = async () => {
  if (stopListening) return stopListening();
  speak.disabled = true;
  say("");
  await listen().catch(report);
  speak.disabled = false;
};
file.onchange = () => upload(file.files[0]).catch(report);
player.ontimeupdate = () => {
  for (const word of words.querySelectorAll(".word")) {
    const { start, end } = word.dataset;
    word.classList.toggle("playing", start <= player.currentTime && player.currentTime < end);
  }
};
document.ondragover = (event) => {
  event.preventDefault();
  document.body.className = "dragging";
};
document.ondragleave = () => (document.body.className = "");
document.ondrop = (event) => {
  event.preventDefault();
  document.body.className = "";
  upload(event.dataTransfer.files[0]).catch(report);
};
call("v1/models").catch(report);
