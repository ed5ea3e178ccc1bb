// What the other files share. Text reaches the page only through textContent.

const $ = id => document.getElementById(id);

function el(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

function say(node, text) {
  setText(node, text);
  node.hidden = !text;
}

// sync keeps one child for each item. Children that stay are not rebuilt, so they keep focus and selection.
function sync(parent, items, keyOf, create, update = () => {}) {
  const keys = items.map(keyOf), wanted = new Set(keys), old = new Map();
  for (const child of [...parent.children]) {
    if (wanted.has(child.key)) old.set(child.key, child);
    else child.remove();
  }
  let next = parent.firstElementChild;
  items.forEach((item, i) => {
    const child = old.get(keys[i]) ?? Object.assign(create(item), {key: keys[i]});
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
    update(child, item);
  });
}

function setOptions(select, values, labelOf = value => value) {
  sync(select, values, value => value, value => el('option', {value, textContent: labelOf(value)}));
}

const count = (n, noun) => `${n.toLocaleString()} ${noun}${n === 1 ? '' : 's'}`;

function took(seconds) {
  if (seconds >= 0.9995) return seconds.toFixed(seconds < 10 ? 2 : 0) + 's';
  return (seconds * 1000).toFixed(seconds < 0.01 ? 1 : 0) + 'ms';
}

class Refusal extends Error {}

async function api(method, path, body) {
  const headers = sessionStorage.token ? {Authorization: 'Bearer ' + sessionStorage.token} : {};
  const reply = await fetch('v1/' + path, {method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(5000)});
  const value = await reply.json();
  if (!reply.ok) throw Object.assign(new Refusal(value.error), {status: reply.status});
  return value;
}

// change makes one call for the user, and shows in place why it failed.
async function change(place, call) {
  try {
    await call();
    say(place, '');
  } catch (error) {
    say(place, error instanceof Refusal ? error.message : 'The server did not answer, so this may not have been done.');
  }
  refreshSoon();
}
