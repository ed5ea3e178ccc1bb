// The journal. The server filters it and sends only the newest entries, so the page's work does not grow with traffic.

const journalRows = 100;
const endings = {
  client_left: 'the client left', upstream_closed: 'the upstream closed', upstream_reset: 'the upstream reset',
  unreachable: 'upstream unreachable', cut: 'closed by the link', reset: 'reset by the link',
};
let filterChanged = false;

function journalQuery() {
  const frozen = $('journal-paused').checked && !filterChanged;
  return new URLSearchParams({limit: frozen ? 1 : journalRows, link: $('journal-link').value, text: $('journal-text').value.trim(), failed: $('journal-failed').checked});
}

function outcomeOf(entry) {
  const parts = [entry.code || entry.status, entry.end ? endings[entry.end] : 'still open'].filter(Boolean);
  return parts.join(', ') || 'done';
}

// rowOfEvent shows a fault's start, change or end among the entries.
function rowOfEvent(event) {
  const until = event.expires ? `expires at ${new Date(event.expires).toLocaleTimeString(undefined, {hourCycle: 'h23'})}` : 'until cleared';
  const note = [event.detail, event.event === 'ended' ? count(event.hits, 'hit') : until].filter(Boolean).join('; ');
  return {seq: `event ${event.seq}`, start: event.time, link: event.link, method: 'fault', target: event.fault, note, event: event.event};
}

function drawJournal(page, query) {
  if (query.get('limit') !== String(journalRows) || String(query) !== String(journalQuery())) return;
  filterChanged = false;
  const rows = [...page.entries, ...(page.events ?? []).map(rowOfEvent)].sort((a, b) => new Date(a.start) - new Date(b.start)).slice(-journalRows);
  sync($('journal'), rows.toReversed(), entry => entry.seq + entry.start, entry => {
    const call = entry.method ? `${entry.method} ${entry.target ?? ''}` : 'connection';
    const start = new Date(entry.start).toLocaleTimeString(undefined, {hourCycle: 'h23', hour: '2-digit', minute: '2-digit', second: '2-digit', fractionalSecondDigits: 3});
    return el('tr', {}, el('td', {}, start), el('td', {}, entry.link), el('td', {}, call.length > 300 ? call.slice(0, 300) + '…' : call, el('small')), el('td'), el('td'), el('td'));
  }, (row, entry) => {
    const [, , call, outcome, time, faults] = row.children;
    setText(call.lastChild, entry.note ?? '');
    row.classList.toggle('event', 'event' in entry);
    setText(outcome, entry.event ?? outcomeOf(entry));
    outcome.classList.toggle('bad', entry.status >= 400 || entry.end in endings || (entry.code ?? 'OK') !== 'OK');
    setText(time, entry.event ? '' : took(entry.seconds));
    setText(faults, entry.faults?.join(', ') ?? '');
  });
  $('journal-table').hidden = rows.length === 0;
  const empty = page.mark ? 'Nothing in the journal fits this filter.' : 'Nothing has crossed a link yet.';
  say($('journal-note'), rows.length === 0 ? empty : rows.length === journalRows ? `The newest ${journalRows}. Filter to reach further back.` : '');
}

for (const id of ['journal-link', 'journal-text', 'journal-failed']) {
  $(id).oninput = () => {
    filterChanged = true;
    refreshSoon();
  };
}
