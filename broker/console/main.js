// Starts the console, and says which page each address leads to.

import { auditPage } from "./pages/audit.js";
import { invoicePage } from "./pages/billing/invoice.js";
import { invoicesPage } from "./pages/billing/invoices.js";
import { usagePage } from "./pages/billing/usage.js";
import { whatIfPage } from "./pages/billing/what-if.js";
import { groupsPage } from "./pages/group/list.js";
import { groupPage } from "./pages/group/page.js";
import { overviewPage } from "./pages/overview.js";
import { queuesPage } from "./pages/queue/list.js";
import { queuePage } from "./pages/queue/page.js";
import { topicsPage } from "./pages/topic/list.js";
import { topicPage } from "./pages/topic/page.js";
import { path } from "./shell/address.js";
import { frame } from "./shell/frame.js";
import { mount } from "./shell/screen.js";
import { applyTheme } from "./shell/theme.js";

/** @type {import("./shell/frame.js").Section[]} */
const SECTIONS = [
  { slug: "", title: "Overview", index: overviewPage },
  { slug: "topics", title: "Topics", index: topicsPage, item: topicPage },
  { slug: "groups", title: "Groups", index: groupsPage, item: groupPage },
  { slug: "queues", title: "Queues", index: queuesPage, item: queuePage },
  { slug: "usage", title: "Usage", index: usagePage },
  { slug: "invoices", title: "Invoices", index: invoicesPage, item: invoicePage },
  { slug: "what-if", title: "What-if", index: whatIfPage },
  { slug: "audit", title: "Audit", index: auditPage },
];

applyTheme();
mount(/** @type {HTMLElement} */ (document.getElementById("app")), () => frame(SECTIONS, path()));
