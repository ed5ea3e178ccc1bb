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

function drawJournal(page, query) {
  if (query.get('limit') !== String(journalRows) || String(query) !== String(journalQuery())) return;
  filterChanged = false;
  sync($('journal'), page.entries.toReversed(), entry => entry.seq + entry.start, entry => {
    const call = entry.method ? `${entry.method} ${entry.target ?? ''}` : 'connection';
    const start = new Date(entry.start).toLocaleTimeString(undefined, {hourCycle: 'h23', hour: '2-digit', minute: '2-digit', second: '2-digit', fractionalSecondDigits: 3});
    return el('tr', {}, el('td', {}, start), el('td', {}, entry.link), el('td', {}, call.length > 300 ? call.slice(0, 300) + '…' : call, el('small')), el('td'), el('td'), el('td'));
  }, (row, entry) => {
    const [, , call, outcome, time, faults] = row.children;
    setText(call.lastChild, entry.note ?? '');
    setText(outcome, outcomeOf(entry));
    outcome.classList.toggle('bad', entry.status >= 400 || entry.end in endings || (entry.code ?? 'OK') !== 'OK');
    setText(time, took(entry.seconds));
    setText(faults, entry.faults?.join(', ') ?? '');
  });
  $('journal-table').hidden = page.entries.length === 0;
  const empty = page.mark ? 'Nothing in the journal fits this filter.' : 'Nothing has crossed a link yet.';
  say($('journal-note'), page.entries.length === 0 ? empty : page.entries.length === journalRows ? `The newest ${journalRows}. Filter to reach further back.` : '');
}

for (const id of ['journal-link', 'journal-text', 'journal-failed']) {
  $(id).oninput = () => {
    filterChanged = true;
    refreshSoon();
  };
}
