// The form for any kind. Its fields come from the server's table of kinds.

let protocols = new Map(), formKind;

function drawForm(links) {
  protocols = new Map(links.map(link => [link.name, link.captured ? `${link.protocol} captured` : link.protocol]));
  setOptions($('link'), [...protocols.keys()]);
  $('inject-button').disabled = links.length === 0;
  fitForm();
}

function aimForm(link) {
  $('link').value = link;
  fitForm();
  $('kind').focus();
}

function fitForm() {
  const protocol = protocols.get($('link').value) ?? 'http';
  setOptions($('kind'), kinds.filter(kind => protocol.endsWith(' captured') || kind.protocols.includes(protocol)).map(kind => kind.name));
  $('match').placeholder = protocol.startsWith('postgres') ? 'sql: ^COMMIT' : protocol.startsWith('redis') ? 'command: GET' : 'GET /registry/*/peers';
  if (formKind?.name === $('kind').value) return;
  formKind = kinds.find(kind => kind.name === $('kind').value);
  setText($('kind-doc'), formKind.doc + '.');
  say($('inject-error'), '');
  $('match-field').hidden = !formKind.on_requests;
  $('triggers').hidden = !formKind.counts;
  setText($('triggers').firstChild, formKind.on_requests ? 'Only some requests' : 'Only some connections');
  $('settings').replaceChildren(...formKind.settings.map(setting => el('label', {}, setting.key, el('input', {
    name: setting.key, required: setting.required, spellcheck: false, autocapitalize: 'off',
    value: setting.example,
    placeholder: {map: '{"name": "value"}', list: 'one, or ["a", "b"]'}[setting.form] ?? '',
  }), el('small', {textContent: setting.doc}))));
}

const filled = parent => parent.hidden ? [] : [...parent.querySelectorAll('input')].filter(input => input.value.trim());

function faultOfForm() {
  const settings = {}, fault = {link: $('link').value, [formKind.name]: settings, for: $('for').value};
  for (const {name, value} of filled($('settings'))) {
    const {form} = formKind.settings.find(setting => setting.key === name);
    try {
      settings[name] = form === 'map' || form === 'list' && value.trim().startsWith('[') ? JSON.parse(value) : value;
    } catch {
      throw new Refusal(`${name} takes JSON, such as ${form === 'map' ? '{"name": "value"}' : '["a", "b"]'}`);
    }
  }
  for (const {name, value} of filled($('triggers'))) fault[name] = value.trim();
  for (const {value} of filled($('match-field'))) fault.match = value;
  return fault;
}

$('link').onchange = $('kind').onchange = fitForm;
$('inject').onsubmit = event => {
  event.preventDefault();
  change($('inject-error'), () => api('POST', 'faults', faultOfForm()));
};
