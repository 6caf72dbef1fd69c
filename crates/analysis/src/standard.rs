use crate::Token;
use unicode_segmentation::UnicodeSegmentation;
pub(crate) fn analyze(text: &str, lowered: &mut String, mut emit: impl FnMut(Token<'_>)) -> u32 {
    let mut position = 0;
    for (start, word) in text.unicode_word_indices() {
        *lowered = word.to_lowercase();
        emit(Token { text: lowered, position, offsets: start..start + word.len() });
        position += 1;
    }
    position
}
