"""Tools for writing templates: add a rule, suggest a template, try one, or correct a page by choosing elements.

The CLI and the admin reader use the names exported here, and nothing in the modules below.
"""

from stylo_extract.editor.corrections import Correction, Corrector
from stylo_extract.editor.element_index import parse_tree
from stylo_extract.editor.outcomes import BlockOutcome, PageOutline
from stylo_extract.editor.selector_generator import GeneratedSelector, generate_selector
from stylo_extract.editor.shared_paths import selector_for_shared_path
from stylo_extract.editor.suggest import suggest_from_layouts, suggest_from_pages
from stylo_extract.editor.template_changes import changed_paths
from stylo_extract.editor.template_report import markdown_diff, match_selectors
from stylo_extract.editor.template_text import add_rule
from stylo_extract.templates.format import EditAction
from stylo_extract.templates.format import path_glob as check_path_glob
